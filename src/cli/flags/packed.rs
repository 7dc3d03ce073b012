use std::path::Path;

use anyhow::{Context, Result};

use super::numbers::shape;
use crate::diagnose::Dump;
use crate::math::layout::Layout;
use crate::math::tensor::{Array, Number, Shape, Tensor};

/// Operands as they lay in a kernel's own buffers.
#[derive(clap::Args)]
#[command(next_help_heading = "Packed or headerless operands")]
pub(crate) struct PackedFlags {
    /// Read the input as a flat buffer that holds a tensor of this shape
    #[arg(long, value_name = "N,C,H,W", value_parser = shape, conflicts_with_all = ["axes", "resize"])]
    input_shape: Option<Shape>,
    /// How it lies there, and a --residual too [default: nchw]
    #[arg(long, value_name = "LAYOUT", requires = "input_shape")]
    input_layout: Option<Layout>,
    /// The type of a headerless input [default: what its length and values suggest]
    #[arg(long, value_name = "TYPE", value_parser = number_type, requires = "input_shape")]
    input_type: Option<Number>,
    /// Read the weights as a flat buffer that holds filters of this shape
    #[arg(long, value_name = "O,I,KH,KW", value_parser = shape, requires = "weights", conflicts_with = "weights_axes")]
    weights_shape: Option<Shape>,
    /// How they lie there, as digits such as 'o/4, c/4, ky, kx, c%4, o%4' [default: o, c, ky, kx]
    #[arg(long, value_name = "LAYOUT", requires = "weights_shape")]
    weights_layout: Option<Layout>,
    /// The type of headerless weights [default: what their length and values suggest]
    #[arg(long, value_name = "TYPE", value_parser = number_type, requires = "weights_shape")]
    weights_type: Option<Number>,
}

pub(crate) fn number_type(text: &str) -> Result<Number, &'static str> {
    let number = Number::named(text).filter(|it| !matches!(it, Number::Bool | Number::X87));
    number.ok_or("expected f32, f16, bf16, f64, or i or u with 8, 16, 32 or 64")
}

impl PackedFlags {
    pub(crate) fn input(&self, path: &Path) -> Result<Option<Tensor>> {
        let read = |shape| unpacked(path, shape, self.input_layout.as_ref(), self.input_type);
        self.input_shape.map(read).transpose()
    }

    /// A second input, of the layer's output `shape`.
    pub(crate) fn residual(&self, path: &Path, shape: Shape) -> Result<Tensor> {
        unpacked(path, shape, self.input_layout.as_ref(), self.input_type)
    }

    /// As (O, I, KH, KW).
    pub(crate) fn weights(&self, path: &Path) -> Result<Option<Array>> {
        let read = |shape: Shape| {
            let weights = unpacked(path, shape, self.weights_layout.as_ref(), self.weights_type)?;
            Ok(Array::real(<[usize; 4]>::from(shape).into(), weights.into_values()))
        };
        self.weights_shape.map(read).transpose()
    }
}

fn unpacked(
    path: &Path,
    shape: Shape,
    layout: Option<&Layout>,
    number: Option<Number>,
) -> Result<Tensor> {
    let (mut dump, name) = (Dump::read(path)?, || path.display().to_string());
    if let Some(number) = number {
        dump = dump.of_type(number).with_context(name)?;
    }
    let layout = layout.cloned().unwrap_or(Layout::known("nchw"));
    let (memory, element) = dump.lay_out((shape, None), Some(&layout), None).with_context(name)?;
    let guess =
        if matches!(dump, Dump::Bytes(_)) { format!(" in {element}") } else { String::new() };
    crate::cli::tell(format!("{}: read as {shape}, lying as {layout}{guess}", name()));
    Ok(memory.unpack(&dump.values(element)))
}
