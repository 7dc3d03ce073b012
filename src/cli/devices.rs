use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;

use crate::compute::gpu::{self, GpuError};

pub(super) fn run() -> Result<ExitCode> {
    let adapters = gpu::adapters();
    anyhow::ensure!(!adapters.is_empty(), GpuError::NoAdapter);
    let mut out = std::io::stdout();
    let in_use = gpu::preferred(&adapters).ok();
    for adapter in &adapters {
        let (info, limits) = (adapter.get_info(), adapter.limits());
        let target = gpu::target(adapter, adapter.features(), &limits);
        let has = |feature| if adapter.features().contains(feature) { "yes" } else { "no" };
        writeln!(
            out,
            "{}{}",
            info.name,
            if in_use.as_ref() == Some(adapter) { "  (in use)" } else { "" }
        )?;
        writeln!(out, "  kind            {}, through {}", gpu::class(&info), info.backend)?;
        writeln!(out, "  driver          {} {}", info.driver, info.driver_info)?;
        writeln!(out, "  f16             {}", has(wgpu::Features::SHADER_F16))?;
        let units = if target.matrices.is_some() { "yes" } else { "no" };
        writeln!(out, "  matrix units    {units}")?;
        writeln!(out, "  timestamps      {}", has(wgpu::Features::TIMESTAMP_QUERY))?;
        writeln!(out, "  memory budget   {} MiB", target.memory_budget >> 20)?;
        writeln!(out, "  largest buffer  {} MiB", target.max_binding >> 20)?;
        writeln!(out, "  largest image   {} pixels a side", limits.max_texture_dimension_2d)?;
    }
    Ok(ExitCode::SUCCESS)
}
