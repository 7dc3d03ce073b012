use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use strum::VariantNames;

use super::numbers::{padding, pair, positive};
use crate::cli::choices;
use crate::conv::{Activation, PadMode};
use crate::filter::Preset;
use crate::kernel::Kernel;
use crate::scene::{Changes, Given, Kind, Layer, Padding, Scene, SceneFile, Weights};
use crate::tensor::{Frame, Precision};
use crate::{import, source};

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Layer")]
pub struct LayerFlags {
    #[arg(long, help = format!(
        "A preset ({}), a text matrix, a .npy of (O, C/groups, KH, KW), or FILE.safetensors:TENSOR. \
         One matrix filters each channel by itself [default: classics]",
        Preset::VARIANTS.join(", ")
    ))]
    weights: Option<OsString>,
    /// A number, or a .npy with one for each filter [default: 0]
    #[arg(long, allow_hyphen_values = true)]
    bias: Option<OsString>,
    /// The size of a preset, or of im2col's patches [default: 3]
    #[arg(long, value_name = "K|KH,KW", value_parser = pair, allow_negative_numbers = true)]
    size: Option<[usize; 2]>,
    /// The step from one window to the next [default: 1]
    #[arg(long, value_name = "S|H,W", value_parser = pair, allow_negative_numbers = true)]
    stride: Option<[usize; 2]>,
    /// The step from one tap to the next [default: 1]
    #[arg(long, value_name = "D|H,W", value_parser = pair, allow_negative_numbers = true)]
    dilation: Option<[usize; 2]>,
    /// With `same` the output is ceil(H / stride) high [default: 0]
    #[arg(long, value_name = "P|H,W|TOP,LEFT,BOTTOM,RIGHT|same", value_parser = padding, allow_negative_numbers = true)]
    pad: Option<Padding>,
    /// What the padding holds [default: zeros]
    #[arg(long, value_parser = choices::<PadMode>())]
    pad_mode: Option<PadMode>,
    /// The sets of channels that are filtered apart [default: the input's channels
    /// divided by the weights' second axis]
    #[arg(long, value_parser = positive, allow_negative_numbers = true)]
    groups: Option<usize>,
    /// none, relu, relu6, leaky_relu[:SLOPE], clip:LO,HI, sigmoid, mish, hard_swish[:A,B] or silu
    /// [default: none]
    #[arg(long)]
    activation: Option<Activation>,
    #[arg(long, help = format!(
        "{}, or the path of your own kernel's description [default: auto]",
        Kernel::names()
    ))]
    kernel: Option<Kernel>,
    /// How values are stored; sums are in f32 [default: f32]
    #[arg(long, value_parser = choices::<Precision>())]
    precision: Option<Precision>,
    /// Give im2col's patches, (N, C·KH·KW, OH, OW), and not the convolution
    #[arg(long)]
    patches: bool,
}

impl LayerFlags {
    /// Reads the input of `file`, which was opened from `input`, and applies the flags to its scene.
    pub fn load(&self, file: &mut SceneFile, input: &OsStr) -> Result<Frame> {
        let frame = super::read_input(file)?;
        self.apply(&mut file.scene, SceneFile::is_at(input.as_ref()), || Ok(frame.shape().c))?;
        Ok(frame)
    }

    /// Gives a new scene the layer that the flags describe. A saved scene keeps its layers, and
    /// takes only another kernel or precision.
    pub fn apply(
        &self,
        scene: &mut Scene,
        is_saved: bool,
        channels: impl FnOnce() -> Result<usize>,
    ) -> Result<()> {
        scene.precision = self.precision.unwrap_or(scene.precision);
        if !is_saved && scene.network.is_none() {
            scene.layers = vec![self.layer(channels()?)?];
            return Ok(());
        }
        ensure!(
            scene.network.is_none() || Self { precision: None, ..self.clone() } == Self::default(),
            "a network has its own layers: of the layer flags, only --precision applies"
        );
        let others = Self { kernel: None, precision: None, ..self.clone() };
        ensure!(
            others == Self::default(),
            "a scene has its own layers: of the layer flags, only --kernel and --precision apply"
        );
        let Some(kernel) = &self.kernel else { return Ok(()) };
        // Naming a scene's own kernel only agrees to run it. Any other is for every convolution.
        let place = |kernel: &Kernel| kernel.path().and_then(|path| path.canonicalize().ok());
        let names_it =
            |layer: &Layer| place(kernel).is_some() && place(&layer.kernel) == place(kernel);
        let is_its_own = scene.layers.iter().any(names_it);
        let pools = |layer: &Layer| {
            matches!(layer.kind, Kind::MaxPool | Kind::AveragePool) && *kernel != Kernel::Reference
        };
        for layer in scene
            .layers
            .iter_mut()
            .filter(|layer| if is_its_own { names_it(layer) } else { !pools(layer) })
        {
            layer.kernel = kernel.clone();
        }
        Ok(())
    }

    /// Flags that say nothing of the filters or their sweep leave the window's first layer its
    /// padding. Any others describe a layer, which is then the same as it is for `run`.
    pub fn for_first_layer(mut self) -> Self {
        let sweep = [self.size, self.stride, self.dilation];
        if self.weights.is_none() && self.groups.is_none() && sweep == [None; 3] {
            self.pad.get_or_insert(Layer::default().pad);
        }
        self
    }

    /// The arguments that may name files.
    pub fn files(&self) -> impl Iterator<Item = &OsStr> {
        self.weights.iter().chain(&self.bias).map(OsString::as_os_str)
    }

    /// For an input of `channels`.
    pub fn layer(&self, channels: usize) -> Result<Layer> {
        let plain = Layer::default();
        let mut layer = Layer {
            size: self.size.unwrap_or(plain.size),
            stride: self.stride.unwrap_or(plain.stride),
            dilation: self.dilation.unwrap_or(plain.dilation),
            pad: self.pad.unwrap_or(Padding::Sides([0; 4])),
            pad_mode: self.pad_mode.unwrap_or_default(),
            groups: self.groups.unwrap_or(1),
            activation: self.activation.unwrap_or_default(),
            kernel: self.kernel.clone().unwrap_or_default(),
            ..plain
        };
        let name = self.weights.as_deref().unwrap_or("classics".as_ref());
        self.set_weights(&mut layer, name, channels)
            .with_context(|| format!("--weights {}", name.display()))?;

        let is_im2col = matches!(&layer.kernel, Kernel::Described(kernel) if kernel.has_patches());
        if self.patches || (is_im2col && self.size.is_some() && self.weights.is_none()) {
            let has_sums = self.bias.is_some() || layer.activation != Activation::None;
            ensure!(
                !has_sums,
                "patches have no bias or activation: give --weights, and not --patches, for the convolution"
            );
            return Ok(Layer { kind: Kind::Patches, ..layer });
        }
        if let Some(bias) = &self.bias {
            let maps = layer.weights_shape(channels)?.n;
            layer.bias =
                read_bias(bias, maps).with_context(|| format!("--bias {}", bias.display()))?;
        }
        Ok(layer)
    }

    /// Lays the flags that were given over a lesson's own settings.
    pub fn change(&self, changes: &mut Changes, precision: &mut Precision) -> Result<()> {
        ensure!(!self.patches, "--patches does not apply to a lesson: see the im2col one");
        *precision = self.precision.unwrap_or(*precision);
        let file = self.weights.as_deref().map(Path::new).filter(|path| path.is_file());
        let dims = file.map(source::read_array).transpose()?.map(|array| array.dims);
        let groups = self.groups.unwrap_or(1);
        let channels = dims.as_ref().filter(|dims| dims.len() == 4).map(|dims| dims[1] * groups);
        let layer = Self { kernel: None, ..self.clone() }.layer(channels.unwrap_or(groups))?;
        let saved = std::mem::take(changes);
        *changes = Changes {
            channels: channels.or(saved.channels),
            kind: file.map(|_| layer.kind).or(saved.kind),
            size: file.map(|_| layer.size).or(self.size).or(saved.size),
            stride: self.stride.or(saved.stride),
            dilation: self.dilation.or(saved.dilation),
            pad: self.pad.or(saved.pad),
            pad_mode: self.pad_mode.or(saved.pad_mode),
            maps: channels.map(|_| layer.maps).or(saved.maps),
            groups: channels.map(|_| groups).or(self.groups).or(saved.groups),
            bias: self.bias.as_ref().map(|_| layer.bias).or(saved.bias),
            activation: self.activation.or(saved.activation),
            kernel: self.kernel.clone().filter(|kernel| *kernel != Kernel::Auto).or(saved.kernel),
            weights: self.weights.as_ref().map(|_| layer.weights).or(saved.weights),
            ..saved
        };
        Ok(())
    }

    fn set_weights(&self, layer: &mut Layer, name: &OsStr, channels: usize) -> Result<()> {
        let per_channel = self.groups.is_none_or(|groups| groups == channels);
        if let Some(preset) = name.to_str().and_then(|name| name.parse::<Preset>().ok()) {
            layer.weights = Weights::Preset(preset.into());
            match preset.is_bank() {
                true => layer.maps = layer.maps.next_multiple_of(layer.groups),
                false if per_channel => layer.kind = Kind::Depthwise,
                false => layer.maps = layer.groups,
            }
            return Ok(());
        }
        let path = Path::new(name);
        ensure!(
            path.exists() || path.extension().is_some(),
            "no such file, and the presets are {}",
            Preset::VARIANTS.join(", ")
        );
        match Given::try_from(read_array(path)?)? {
            Given::All(weights) => layer.set_weights(weights, channels, self.groups)?,
            Given::One(_) if !per_channel => {
                bail!("one matrix filters each channel by itself, so --groups must be {channels}")
            }
            Given::One(matrix) => layer.set_matrix(matrix),
        }
        let [height, width] = layer.size;
        ensure!(
            self.size.is_none_or(|size| size == layer.size),
            "its filters are {height}×{width}, which is not what --size says"
        );
        Ok(())
    }
}

fn read_array(path: &Path) -> Result<source::Array> {
    match import::read_named_tensor(path) {
        Some(array) => Ok(array?),
        None => Ok(source::read_array(path)?),
    }
}

fn read_bias(argument: &OsStr, maps: usize) -> Result<Vec<f32>> {
    let number = argument.to_str().and_then(|text| text.parse::<f32>().ok());
    let values = match number {
        Some(number) => vec![number],
        None => read_array(argument.as_ref())?.values,
    };
    ensure!(
        number.is_some() || values.len() == maps,
        "it has {} values for {maps} filters",
        values.len()
    );
    ensure!(values.iter().all(|value| value.is_finite()), "a bias must be finite");
    Ok(values)
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    #[test]
    fn the_first_layer_keeps_its_padding_until_flags_describe_another() {
        for (flags, pad) in [
            ("--kernel packed-conv --precision f16", Padding::Same),
            ("--activation relu --bias 1 --pad-mode reflect", Padding::Same),
            ("--activation relu --pad 2", Padding::Sides([2; 4])),
            ("--weights sobel", Padding::Sides([0; 4])),
            ("--stride 2", Padding::Sides([0; 4])),
        ] {
            let command = LayerFlags::augment_args(clap::Command::new("").no_binary_name(true));
            let parsed = LayerFlags::from_arg_matches(&command.get_matches_from(flags.split(' ')));
            assert_eq!(parsed.unwrap().for_first_layer().layer(3).unwrap().pad, pad, "{flags}");
        }
    }
}
