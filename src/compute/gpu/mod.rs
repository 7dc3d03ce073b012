//! The one device that computes and draws, and the plumbing that runs passes on it.

mod batch;
mod download;
mod host;
mod in_flight;
pub mod matrices;
mod pipelines;
mod pool;
mod resource;
mod shelf;
mod tally;
mod winners;

use std::cell::Cell;
use std::error::Error;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Instant;

use rayon::prelude::*;

pub use batch::Batch;
pub use download::Download;
pub use host::{Host, Scalars};
pub use in_flight::{Finished, InFlight, Later};
pub use pipelines::Checks;
use pipelines::Pipelines;
pub use pool::Buffer;
use pool::Pool;
pub use resource::Resource;
use tally::Tally;
pub use winners::{LayerKind, Winners};

use crate::base::cache::{self, Cache};
use crate::base::worker::urgently;
use crate::compute::kernel::{Class, ImageSize, Target};
use crate::compute::native;
use crate::compute::shader::{Shader, ShaderError, tuned_texts};
use crate::math::budget;
use crate::math::conv::PadMode;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GpuError {
    #[error(
        "no GPU was found: install a Vulkan, Metal or Direct3D 12 driver \
         (on Linux, mesa-vulkan-drivers runs on any CPU)"
    )]
    NoAdapter,
    #[error(
        "WGPU_ADAPTER_NAME is '{0}', and no GPU has that in its name: `convscope devices` lists them"
    )]
    Unnamed(String),
    #[error(
        "{0} was found, but it cannot draw a window on this display. The subcommands, such as \
         `convscope run`, need no window. On Linux, mesa-vulkan-drivers draws on any display"
    )]
    CannotPresent(String),
    #[error("the GPU could not be opened: {0}")]
    Open(String),
    #[error("there is not enough memory: use a smaller picture, fewer maps or a larger stride")]
    OutOfMemory,
    #[error("the GPU was lost, perhaps for want of memory or to a kernel that ran too long")]
    Lost,
    #[error(
        "this driver runs on the CPU, and cut short the loops of a shader after 65,535 turns: \
         if they do end, use a GPU, fewer channels or a smaller filter"
    )]
    CutShort,
    #[error("the GPU failed: {0}")]
    Failed(String),
    #[error(transparent)]
    Shader(#[from] ShaderError),
}

const APPLE_VENDOR: u32 = 0x106b;

thread_local!(static IS_EXCLUSIVE: Cell<bool> = const { Cell::new(false) });

pub struct Gpu {
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub info: wgpu::AdapterInfo,
    pub target: Target,
    pub winners: Winners,
    pipelines: Pipelines,
    pool: Arc<Pool>,
    tally: Tally,
    submissions: RwLock<()>,
    fault: Arc<Mutex<Option<GpuError>>>,
    is_lost: Arc<AtomicBool>,
}

struct Submitted {
    index: wgpu::SubmissionIndex,
    at: Instant,
    /// What the [`Tally`] is once it has run.
    tally: u32,
}

/// With no validation layers, even in debug builds, unless wgpu's variables ask for them.
pub fn instance_descriptor() -> wgpu::InstanceDescriptor {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.backends = wgpu::Backends::PRIMARY;
    descriptor.flags = wgpu::InstanceFlags::empty();
    descriptor.with_env()
}

pub fn adapters() -> Vec<wgpu::Adapter> {
    let instance = wgpu::Instance::new(instance_descriptor());
    pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()))
}

/// The fastest kind among those that `WGPU_ADAPTER_NAME` names, or among all if it is not set.
pub fn preferred<'a>(
    adapters: impl IntoIterator<Item = &'a wgpu::Adapter>,
) -> Result<wgpu::Adapter, GpuError> {
    let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default();
    let is_named = |adapter: &wgpu::Adapter| {
        adapter.get_info().name.to_lowercase().contains(&wanted.to_lowercase())
    };
    let best =
        adapters.into_iter().min_by_key(|adapter| (!is_named(adapter), class(&adapter.get_info())));
    let best = best.ok_or(GpuError::NoAdapter)?;
    is_named(best).then(|| best.clone()).ok_or(GpuError::Unnamed(wanted))
}

/// Asks for the adapter's real limits, and for the optional features that we can use.
pub fn device_descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
    let useful = wgpu::Features::SHADER_F16 | wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::PIPELINE_CACHE
        // For users' shaders.
        | wgpu::Features::FLOAT32_FILTERABLE | wgpu::Features::ADDRESS_MODE_CLAMP_TO_BORDER | wgpu::Features::ADDRESS_MODE_CLAMP_TO_ZERO | wgpu::Features::SUBGROUP | wgpu::Features::SUBGROUP_BARRIER | wgpu::Features::SHADER_INT64
        | wgpu::Features::SHADER_INT64_ATOMIC_MIN_MAX | wgpu::Features::SHADER_INT64_ATOMIC_ALL_OPS | wgpu::Features::SHADER_FLOAT32_ATOMIC;
    let direct = match class(&adapter.get_info()) {
        Class::Software => wgpu::Features::MAPPABLE_PRIMARY_BUFFERS,
        _ => wgpu::Features::empty(),
    };
    wgpu::DeviceDescriptor {
        label: Some("convscope"),
        required_features: adapter.features() & (useful | direct) | matrices::features(adapter),
        // SAFETY: the one experimental feature is used only by `tuned/matrix.wgsl`, with the
        // matrices that the adapter lists.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        required_limits: adapter.limits(),
        ..Default::default()
    }
}

pub fn class(info: &wgpu::AdapterInfo) -> Class {
    match info.device_type {
        wgpu::DeviceType::DiscreteGpu => Class::Discrete,
        wgpu::DeviceType::Cpu => Class::Software,
        _ => Class::Integrated,
    }
}

/// What plans must keep to, on a device of `adapter` with these features and limits.
pub fn target(adapter: &wgpu::Adapter, features: wgpu::Features, limits: &wgpu::Limits) -> Target {
    let f16 = features.contains(wgpu::Features::SHADER_F16);
    let shaders_only = std::env::var_os("CONVSCOPE_SHADERS_ONLY").is_some_and(|value| value == "1");
    let info = adapter.get_info();
    let plain = Target::new(class(&info), f16, limits);
    let subgroup_size = 32.min(info.subgroup_max_size).max(info.subgroup_min_size).max(1) as usize;
    Target { matrices: matrices::of(adapter, features), shaders_only, subgroup_size, ..plain }
        .sharing_memory(budget::in_system_memory())
}

impl Gpu {
    /// The preferred adapter, with no window.
    pub fn open() -> Result<Arc<Self>, GpuError> {
        Self::open_with(device_descriptor, Checks::Off)
    }

    pub fn open_with(
        describe: impl FnOnce(&wgpu::Adapter) -> wgpu::DeviceDescriptor<'static>,
        checks: Checks,
    ) -> Result<Arc<Self>, GpuError> {
        let adapter = preferred(&adapters())?;
        let opened = pollster::block_on(adapter.request_device(&describe(&adapter)));
        let (device, queue) = opened.map_err(|error| GpuError::Open(error.to_string()))?;
        Ok(Self::new(&adapter, device, queue, checks))
    }

    /// Shares a device that is already open, such as the window's.
    pub fn new(
        adapter: &wgpu::Adapter,
        device: wgpu::Device,
        queue: wgpu::Queue,
        checks: Checks,
    ) -> Arc<Self> {
        let fault = Arc::<Mutex<Option<GpuError>>>::default();
        let unscoped = fault.clone();
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            if !is_surface_busy(&error) {
                log::error!("{error}");
                unscoped.lock().unwrap().get_or_insert(error.into());
            }
        }));
        let is_lost = Arc::<AtomicBool>::default();
        let flag = is_lost.clone();
        device.set_device_lost_callback(move |reason, message| {
            log::warn!("the device is lost ({reason:?}): {message}");
            flag.store(true, Ordering::Relaxed);
        });
        let info = device.adapter_info();
        let target = target(adapter, device.features(), &device.limits());
        log::info!(
            "adapter: {} ({:?}, {}), driver {} {}",
            info.name,
            info.device_type,
            info.backend,
            info.driver,
            info.driver_info
        );
        log::debug!("{target:?}");
        let pool = Arc::new(Pool::new(device.clone(), target.memory_budget as u64 / 6));
        // Another driver or other shaders may have other winners.
        let driver = (&info.name, &info.driver, &info.driver_info, info.backend);
        let owner = (driver, env!("CARGO_PKG_VERSION"), tuned_texts());
        let disk = Arc::new(Cache::new(cache::folder().join("gpu"), owner));
        Arc::new(Self {
            winners: Winners::new(disk.clone()),
            pipelines: Pipelines::new(device.clone(), checks, target.class, disk),
            tally: Tally::new(pool.storage(size_of::<u32>())),
            target,
            pool,
            submissions: RwLock::default(),
            fault,
            is_lost,
            device,
            queue,
            info,
        })
    }

    /// What computes, for the user to read.
    pub fn title(&self) -> String {
        match self.target.is_native() {
            true => format!("CPU ({}), with {}", native::summary(), self.info.name),
            false => self.info.name.clone(),
        }
    }

    /// lavapipe's timestamps do not wait for compute passes, so there the CPU's clock is used.
    fn has_timestamps(&self) -> bool {
        self.device.features().contains(wgpu::Features::TIMESTAMP_QUERY)
            && self.target.class != Class::Software
    }

    /// On macOS, timestamps that are resolved in the submission that samples them are mostly zero.
    fn resolves_timestamps_late(&self) -> bool {
        self.info.backend == wgpu::Backend::Metal || self.info.vendor == APPLE_VENDOR
    }

    pub fn batch(&self) -> Batch<'_> {
        Batch::new(self)
    }

    /// Runs what `ask` records, in a batch of its own, and waits for its answer.
    pub fn answer<T: 'static>(
        &self,
        ask: impl FnOnce(&mut Batch) -> Result<Later<T>, GpuError>,
    ) -> Result<T, GpuError> {
        let mut batch = self.batch();
        let later = ask(&mut batch)?;
        Ok(later.get(&batch.run()?))
    }

    /// A small buffer that is only read. It is uploaded once, however many frames ask for it.
    pub fn constant<T: bytemuck::NoUninit>(&self, contents: &[T]) -> Arc<Buffer> {
        self.pool.constant(&self.queue, bytemuck::cast_slice(contents))
    }

    /// A storage buffer with arbitrary contents, recycled when dropped.
    pub fn buffer(&self, bytes: usize) -> Arc<Buffer> {
        self.pool.storage(bytes)
    }

    pub fn buffer_with<T: bytemuck::NoUninit>(&self, contents: &[T]) -> Arc<Buffer> {
        let bytes: &[u8] = bytemuck::cast_slice(contents);
        let buffer = self.buffer(bytes.len().next_multiple_of(4));
        let size = wgpu::BufferSize::new(buffer.bytes() as u64);
        if let Some(mut staging) =
            size.and_then(|size| self.queue.write_buffer_with(buffer.raw(), 0, size))
        {
            staging.slice(bytes.len()..).fill(0);
            copy_in_parallel(bytes, staging.slice(..bytes.len()));
        }
        buffer
    }

    /// Waits for all that has been submitted, and reads the buffer back.
    pub fn download(&self, buffer: &Arc<Buffer>) -> Result<Download, GpuError> {
        let mut batch = self.batch();
        batch.download(buffer);
        Ok(batch.run()?.downloads.remove(0))
    }

    fn sampler(&self, border: PadMode) -> wgpu::Sampler {
        let mode = match border {
            PadMode::Zeros => wgpu::AddressMode::ClampToBorder,
            PadMode::Replicate => wgpu::AddressMode::ClampToEdge,
            PadMode::Reflect => wgpu::AddressMode::MirrorRepeat,
            PadMode::Circular => wgpu::AddressMode::Repeat,
        };
        self.device.create_sampler(&wgpu::SamplerDescriptor {
            label: Some("nearest texel"),
            address_mode_u: mode,
            address_mode_v: mode,
            address_mode_w: mode,
            border_color: (border == PadMode::Zeros).then_some(wgpu::SamplerBorderColor::Zero),
            ..Default::default()
        })
    }

    /// An image that shaders and copies can write and read.
    pub fn image(
        &self,
        label: &str,
        size: impl Into<ImageSize>,
        format: wgpu::TextureFormat,
    ) -> wgpu::TextureView {
        use wgpu::TextureUsages as Usage;
        let usage =
            Usage::STORAGE_BINDING | Usage::TEXTURE_BINDING | Usage::COPY_SRC | Usage::COPY_DST;
        let size: ImageSize = size.into();
        let dimension = size.is_array.then_some(wgpu::TextureViewDimension::D2Array);
        let view =
            wgpu::TextureViewDescriptor { label: Some(label), dimension, ..Default::default() };
        self.texture(label, size, format, usage).create_view(&view)
    }

    pub fn texture(
        &self,
        label: &str,
        size: impl Into<ImageSize>,
        format: wgpu::TextureFormat,
        usage: wgpu::TextureUsages,
    ) -> wgpu::Texture {
        let size: ImageSize = size.into();
        let [width, height, depth_or_array_layers] = size.sides().map(|side| side as u32);
        self.device.create_texture(&wgpu::TextureDescriptor {
            label: Some(label),
            size: wgpu::Extent3d { width, height, depth_or_array_layers },
            mip_level_count: 1,
            sample_count: 1,
            dimension: size
                .depth
                .filter(|_| !size.is_array)
                .map_or(wgpu::TextureDimension::D2, |_| wgpu::TextureDimension::D3),
            format,
            usage,
            view_formats: &[],
        })
    }

    /// Frees the buffers that have not been reused for a while.
    pub fn trim(&self) {
        self.pool.trim();
    }

    /// Compiles `shader` now, unless it has been.
    pub fn compile(&self, shader: &Shader) -> Result<(), ShaderError> {
        self.pipelines.get(shader).map(drop)
    }

    /// Drops `shader`'s pipeline, also from those kept between launches.
    pub fn forget(&self, shader: &Shader) {
        self.pipelines.forget(shader);
    }

    pub fn is_compiled(&self, shader: &Shader) -> bool {
        self.pipelines.has(shader)
    }

    /// Runs `work`, turning the errors that wgpu reports on this thread meanwhile into its result.
    pub fn scoped<T, E: From<GpuError>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        // wgpu panics when it waits on a device that has been lost.
        let (result, error) = catch(&self.device, || panic::catch_unwind(AssertUnwindSafe(work)));
        let error = match (error.map(GpuError::from), result) {
            (Some(GpuError::OutOfMemory), _) => GpuError::OutOfMemory,
            _ if self.is_lost() => GpuError::Lost,
            (_, Err(cause)) => panic::resume_unwind(cause),
            (Some(error), _) => error,
            (None, Ok(result)) => return result,
        };
        // The result has been dropped by now, so its buffers go too.
        self.pool.empty();
        Err(error.into())
    }

    /// Systems reset a GPU on which a kernel runs for too long. Nothing works on it after that.
    pub fn is_lost(&self) -> bool {
        self.is_lost.load(Ordering::Relaxed)
    }

    /// The first error since the last call that no [`Self::scoped`] caught.
    pub fn take_fault(&self) -> Option<GpuError> {
        self.fault.lock().unwrap().take()
    }

    /// Runs `work` while other threads' batches are held back. wgpu cannot resize a surface
    /// while another thread submits.
    pub fn exclusively(&self, work: impl FnOnce()) {
        let _others_wait = self.submissions.write();
        IS_EXCLUSIVE.set(true);
        work();
        IS_EXCLUSIVE.set(false);
    }

    /// `passes` is the number of its compute passes, which each add to the tally.
    fn submit(&self, encoder: wgpu::CommandEncoder, passes: u32) -> Result<Submitted, GpuError> {
        let commands = self.or_error(|| encoder.finish())?;
        let _allowed = (!IS_EXCLUSIVE.get()).then(|| self.submissions.read());
        let submit = || self.or_error(|| (Instant::now(), self.queue.submit([commands])));
        let ((at, index), tally) = self.tally.count(passes, submit)?;
        Ok(Submitted { index, at, tally })
    }

    fn or_error<T>(&self, work: impl FnOnce() -> T) -> Result<T, GpuError> {
        let (result, error) = catch(&self.device, work);
        error.map_or(Ok(result), |error| Err(error.into()))
    }

    /// Waits for one submission, or with `None` for all so far.
    fn wait(&self, submitted: Option<&Submitted>) -> Result<wgpu::PollStatus, GpuError> {
        let submission_index = submitted.map(|submitted| submitted.index.clone());
        let wait = wgpu::PollType::Wait { submission_index, timeout: None };
        self.device.poll(wait).map_err(GpuError::failed)
    }

    /// Once work has gone missing, no buffer can be trusted, so the device counts as lost.
    fn check_tally(&self, submitted: &Submitted, read_back: &[u8]) -> Result<(), GpuError> {
        if read_back != submitted.tally.to_ne_bytes() {
            self.is_lost.store(true, Ordering::Relaxed);
            return Err(GpuError::Lost);
        }
        Ok(())
    }
}

impl GpuError {
    fn failed(error: impl ToString) -> Self {
        Self::Failed(error.to_string())
    }
}

/// One core takes a millisecond to write a 1080p frame to memory that the GPU can read.
fn copy_in_parallel(from: &[u8], mut to: wgpu::WriteOnly<[u8]>) {
    const PIECE: usize = 1 << 20;
    if from.len() <= 2 * PIECE {
        return to.copy_from_slice(from);
    }
    let (pieces, mut rest) = to.into_chunks::<PIECE>();
    let (from_pieces, from_rest) = from.as_chunks::<PIECE>();
    rest.copy_from_slice(from_rest);
    let pairs: Vec<_> = pieces.into_iter().zip(from_pieces).collect();
    let copy =
        |(to, from): (_, &[u8; PIECE])| wgpu::WriteOnly::<[u8]>::from(to).copy_from_slice(from);
    urgently(|| pairs.into_par_iter().for_each(copy));
}

/// A surface that is merely suboptimal is reconfigured outside [`Gpu::exclusively`]. If another
/// thread's work gets in the way, it is tried again on the next frame.
fn is_surface_busy(error: &wgpu::Error) -> bool {
    use wgpu::wgc::present::ConfigureSurfaceError::GpuWaitTimeout;
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    causes.any(|cause| matches!(cause.downcast_ref(), Some(GpuWaitTimeout)))
}

/// Running out of memory is reported first: the other errors only follow from it.
fn catch<T>(device: &wgpu::Device, work: impl FnOnce() -> T) -> (T, Option<wgpu::Error>) {
    use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
    let scopes = [Validation, Internal, OutOfMemory].map(|filter| device.push_error_scope(filter));
    let result = work();
    let errors: Vec<_> =
        scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).collect();
    (result, errors.into_iter().next())
}

impl From<wgpu::Error> for GpuError {
    fn from(error: wgpu::Error) -> Self {
        match error {
            wgpu::Error::OutOfMemory { .. } => Self::OutOfMemory,
            error => Self::Failed(error.to_string()),
        }
    }
}
