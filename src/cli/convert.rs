use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use super::choices;
use super::flags::{InputFlags, pair};
use crate::app::headless::read_input;
use crate::base::files;
use crate::diagnose::Dump;
use crate::draw::export;
use crate::math::layout::{Layout, NAMED};
use crate::math::tensor::{Element, Shape, Tensor};
use crate::source::limits::MAX_VALUES;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A picture, tensor, typed matrix or video; sample:NAME for a bundled photo; with --from, a
    /// dump: a .npy of any shape, or a headerless .bin
    input: OsString,
    /// The .npy to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
    #[arg(help = format!(
        "The layout that INPUT lies in: {}, or digits such as 'n, c/4, y, x, c%4'",
        NAMED.map(|(name, _)| name).join(", ")
    ))]
    #[arg(long, value_name = "LAYOUT", requires = "shape", conflicts_with_all = ["axes", "resize"])]
    from: Option<Layout>,
    /// The shape of the tensor in the dump
    #[arg(long, value_name = "N,C,H,W", requires = "from")]
    shape: Option<Shape>,
    /// The type of a headerless dump's numbers [default: what its length and values suggest]
    #[arg(long = "type", value_name = "TYPE", requires = "from", value_parser = choices::<Element>())]
    element: Option<Element>,
    /// Write a flat array in this layout, with zero in spare lanes and gaps
    #[arg(long, value_name = "LAYOUT")]
    to: Option<Layout>,
    /// For a layout of patches, whose tensor is (N, C·KH·KW, OH, OW): the filter's size
    #[arg(long, value_name = "K|KH,KW", value_parser = pair)]
    size: Option<[usize; 2]>,
    #[command(flatten)]
    input_flags: InputFlags,
}

pub(super) fn run(args: Args) -> Result<ExitCode> {
    ensure!(
        files::extension(&args.output) == "npy",
        "-o {}: the output must be a .npy",
        args.output.display()
    );
    let mut file = args.input_flags.open(&args.input)?;
    super::flags::check_output(&args.output, &file, std::iter::empty())?;
    let tensor = match args.from.as_ref().zip(args.shape) {
        Some((layout, shape)) => args.unpacked(layout, shape)?,
        None => read_input(&mut file, &super::tell)?.into_tensor(),
    };
    match &args.to {
        None => export::tensor(&args.output, &tensor)?,
        Some(layout) => {
            let taps = args.taps(layout, tensor.shape())?;
            let memory = layout.bind_patches(tensor.shape(), taps, 4).context("--to")?;
            let size = memory.size();
            ensure!(
                size <= MAX_VALUES,
                "--to {layout}: {size} values are past the limit of {MAX_VALUES}"
            );
            export::npy(&args.output, &[size], &memory.pack(&tensor))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn unpacked(&self, layout: &Layout, shape: Shape) -> Result<Tensor> {
        let (taps, dump) = (self.taps(layout, shape)?, Dump::read(self.input.as_ref())?);
        let laid = dump.lay_out((shape, Some(taps)), Some(layout), self.element);
        let (memory, element) = laid.with_context(|| self.input.display().to_string())?;
        if self.element.is_none() && element != Element::F32 {
            eprintln!("{}: read as {element}; --type decides otherwise", self.input.display());
        }
        Ok(memory.unpack(&dump.values(element)))
    }

    fn taps(&self, layout: &Layout, shape: Shape) -> Result<usize> {
        let taps = match self.size {
            _ if !layout.has_taps() => 1,
            Some([height, width]) => height * width,
            None => bail!("{layout} lays out patches: give the filter's --size"),
        };
        ensure!(
            shape.c.is_multiple_of(taps),
            "--size: {} channels are not whole patches of {taps} taps",
            shape.c
        );
        Ok(taps)
    }
}
