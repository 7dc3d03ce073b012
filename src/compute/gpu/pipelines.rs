use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use crate::base::cache::Cache;
use crate::compute::kernel::Class;
use crate::compute::shader::{Shader, ShaderError, watch_for_cuts};

const MAX_KEPT: usize = 512;

/// Whether wgpu guards the built-in shaders' indices and loops. That costs them a tenth of their
/// speed or more, so it is for tests. Users' shaders are always guarded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checks {
    Off,
    On,
}

pub(super) struct Pipeline {
    pub raw: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
    pub bindings: Vec<u32>,
    /// The binding of the flag that it sets if the driver cut its loops short.
    pub cut_short_flag: Option<u32>,
}

type Entry = Arc<OnceLock<Result<Arc<Pipeline>, ShaderError>>>;

/// Compiles each shader once, whichever threads ask for it, and keeps ours between launches.
pub(super) struct Pipelines {
    device: wgpu::Device,
    checks: Checks,
    driver_cuts_loops: bool,
    /// Only Vulkan hands out compiled code. Metal, Direct3D and lavapipe keep theirs themselves.
    disk: Option<Arc<Cache>>,
    entries: Mutex<HashMap<Shader, (Entry, Instant)>>,
}

impl Pipelines {
    pub(super) fn new(
        device: wgpu::Device,
        checks: Checks,
        class: Class,
        disk: Arc<Cache>,
    ) -> Self {
        let is_software = class == Class::Software;
        let can_keep = device.features().contains(wgpu::Features::PIPELINE_CACHE) && !is_software;
        let disk = can_keep.then_some(disk);
        Self { device, checks, driver_cuts_loops: is_software, disk, entries: Mutex::default() }
    }

    pub(super) fn forget(&self, shader: &Shader) {
        self.entries.lock().unwrap().remove(shader);
        if let Some(disk) = &self.disk {
            disk.remove(shader);
        }
    }

    pub(super) fn has(&self, shader: &Shader) -> bool {
        let entries = self.entries.lock().unwrap();
        entries.get(shader).is_some_and(|(entry, _)| matches!(entry.get(), Some(Ok(_))))
    }

    pub(super) fn get(&self, shader: &Shader) -> Result<Arc<Pipeline>, ShaderError> {
        self.entry(shader).get_or_init(|| self.build(shader)).clone()
    }

    fn entry(&self, shader: &Shader) -> Entry {
        let mut entries = self.entries.lock().unwrap();
        let now = Instant::now();
        let (entry, used) = entries.entry(shader.clone()).or_insert((Entry::default(), now));
        *used = now;
        let entry = entry.clone();
        if entries.len() > MAX_KEPT {
            let oldest = entries.values().map(|(_, used)| *used).min();
            entries.retain(|_, (_, used)| Some(*used) != oldest);
        }
        entry
    }

    fn build(&self, shader: &Shader) -> Result<Arc<Pipeline>, ShaderError> {
        let start = Instant::now();
        let mut compiled = shader.compile()?;
        // wgpu does not check this limit, and a GPU can hang or give wrong values past it.
        let used = compiled.workgroup_bytes();
        let allowed = self.device.limits().max_compute_workgroup_storage_size;
        if used > allowed.into() {
            return Err(shader.error(format!(
                "it uses {used} bytes of workgroup memory, and this GPU's limit is {allowed}"
            )));
        }
        let cut_short_flag =
            self.driver_cuts_loops.then(|| watch_for_cuts(&mut compiled.module)).flatten();
        let label = Some(shader.name());
        let is_trusted = self.checks == Checks::Off && matches!(shader, Shader::Template { .. });
        let checks = match is_trusted {
            true => wgpu::ShaderRuntimeChecks::unchecked(),
            false => wgpu::ShaderRuntimeChecks::checked(),
        };
        let disk = self.disk.as_ref().filter(|_| is_trusted);
        let kept = disk.and_then(|disk| disk.get(shader));
        let cache_of = |data| {
            let descriptor = wgpu::PipelineCacheDescriptor { label, data, fallback: true };
            // SAFETY: the disk gives only what `get_data` gave, with its checksum.
            let create = || unsafe { self.device.create_pipeline_cache(&descriptor) };
            let (cache, error) = super::catch(&self.device, create);
            error.is_none().then_some(cache)
        };
        // wgpu refuses what another device has kept, and the shader is then compiled anew.
        let cache = disk.and_then(|_| cache_of(kept.as_deref()).or_else(|| cache_of(None)));
        let (pipeline, error) = super::catch(&self.device, || {
            let source = wgpu::ShaderSource::Naga(Cow::Owned(compiled.module));
            let descriptor = wgpu::ShaderModuleDescriptor { label, source };
            // SAFETY: checks are off only for our templates, which bound every index and loop by
            // the sizes that the plan allocates for.
            let module = unsafe { self.device.create_shader_module_trusted(descriptor, checks) };
            let raw = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label,
                layout: None,
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    zero_initialize_workgroup_memory: !is_trusted,
                    ..Default::default()
                },
                cache: cache.as_ref(),
            });
            let layout = raw.get_bind_group_layout(0);
            Pipeline { layout, raw, bindings: compiled.bindings, cut_short_flag }
        });
        log::debug!("compiled {} in {:.1?}", shader.name(), start.elapsed());
        if let Some(error) = error {
            return Err(shader.error(error.to_string()));
        }
        if let (Some(disk), None) = (disk, kept)
            && let Some(code) = cache.and_then(|cache| cache.get_data())
        {
            disk.put(shader, &code);
        }
        Ok(Arc::new(pipeline))
    }
}
