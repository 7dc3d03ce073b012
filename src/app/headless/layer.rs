//! From the layer flags and the files that they name, to a layer that fits its input.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use strum::VariantNames;

use super::Tell;
use super::input::{Input, settle};
use crate::compute::kernel::Kernel;
use crate::debug::check::{Case, nearest_layer};
use crate::diagnose::Dump;
use crate::math::conv::{Activation, PadMode, Padding};
use crate::math::layout::Layout;
use crate::math::tensor::{Array, Frame, Precision, Shape};
use crate::model::filter::Preset;
use crate::model::scene::{
    Changes, InputDims, Kind, Known, Layer, Scene, SceneFile, Settled, Weights,
};
use crate::source::{self, WeightsAxes};

/// The command line's layer flags, by their names. `None` is a flag that was not given.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LayerOptions {
    pub weights: Option<OsString>,
    pub weights_axes: Option<WeightsAxes>,
    pub bias: Option<OsString>,
    pub size: Option<[usize; 2]>,
    pub stride: Option<[usize; 2]>,
    pub dilation: Option<[usize; 2]>,
    pub pad: Option<Padding>,
    pub pad_mode: Option<PadMode>,
    pub groups: Option<usize>,
    pub activation: Option<Activation>,
    pub kernel: Option<Kernel>,
    pub precision: Option<Precision>,
    pub patches: bool,
    /// Another kind of layer than the other flags describe.
    pub kind: Option<Kind>,
    /// What `weights` names, where that is read already.
    pub arranged: Option<Array>,
}

impl LayerOptions {
    /// Reads the input of `file`, which was opened from `input`, and applies the flags to its scene.
    pub fn load(&self, file: &mut SceneFile, input: &OsStr, tell: Tell) -> Result<Input> {
        self.load_for_dump(file, input, None, None, tell)
    }

    /// The same, where the layer's output is known to be `dump`, and perhaps in `layout`.
    pub fn load_for_dump(
        &self,
        file: &mut SceneFile,
        argument: &OsStr,
        dump: Option<&Dump>,
        dump_layout: Option<&Layout>,
        tell: Tell,
    ) -> Result<Input> {
        if SceneFile::is_at(argument.as_ref()) || file.scene.network.is_some() {
            self.adjust(&mut file.scene)?;
            return Input::read_and_settle(file, tell);
        }
        let input = Input::read(file, tell)?;
        self.describe_for_dump(&mut file.scene, &input, dump, dump_layout, tell)?;
        Ok(input)
    }

    /// The same for an `input` that is read already, and a new `scene`.
    pub fn describe_for_dump(
        &self,
        scene: &mut Scene,
        input: &Input,
        dump: Option<&Dump>,
        dump_layout: Option<&Layout>,
        tell: Tell,
    ) -> Result<()> {
        self.describe(scene, Known { dump, dump_layout, ..Known::of(&input.dims()) }, tell)
            .map(drop)
    }

    /// Takes `weights` of (O, C/groups, …) for those that the flags name.
    pub fn arrange(&mut self, weights: Array) {
        (self.arranged, self.weights_axes) = (Some(weights), Some(WeightsAxes::Oihw));
    }

    /// Gives a new scene the layer that the flags describe, and its input the axes that fit that.
    /// Returns the input's shape.
    fn describe(&self, scene: &mut Scene, known: Known, tell: Tell) -> Result<Shape> {
        scene.precision = self.precision.unwrap_or(scene.precision);
        let weights = self.read_weights()?;
        let template = self.layer_without_arrays(1);
        let known = self.known(known, weights.as_ref(), &template);
        let settled = settle(scene, known, &self.weights_name(), tell)?;
        scene.layers = vec![self.layer(weights, &settled)?];
        Ok(settled.input)
    }

    /// The same for the window. If the kernel does not take that layer, it gets the nearest that it
    /// does, as when it is dropped on the window, unless that would go against a flag.
    pub fn describe_for_window(&self, scene: &mut Scene, known: Known, tell: Tell) -> Result<()> {
        let input = self.clone().for_first_layer().describe(scene, known, tell)?;
        let kernel = scene.layers[0].kernel.clone();
        let case = Case::new(&scene.layers[0], input, scene.precision);
        if let Some(nearest) = self.nearest(&kernel, &case, true) {
            scene.precision = nearest.precision;
            scene.layers = vec![Layer { kernel, ..nearest.layer }];
        }
        Ok(())
    }

    /// The flags' layer, or the nearest that their kernel takes, with an input that suits it.
    pub fn on_noise(&self, size: Option<[usize; 2]>, images: usize, tell: Tell) -> Result<Case> {
        let dims = match self.weights.is_some() && self.preset().is_none() {
            true => InputDims::Any,
            false => InputDims::Fixed(Shape::new(1, 3 * self.groups.unwrap_or(1), 1, 1)),
        };
        let mut scene = Scene { resize: size.or(Some([16, 16])), ..Scene::default() };
        let input = Shape { n: images, ..self.describe(&mut scene, Known::of(&dims), tell)? };
        let mut case = Case::new(&scene.layers[0], input, scene.precision);
        if self.weights.is_none() {
            // The zeros of the usual filters would hide wrong terms.
            case.layer.weights = Weights::Preset(Preset::Random.into());
        }
        let nearest = self.nearest(&scene.layers[0].kernel, &case, false);
        let keeps_size = |it: &Case| size.is_none_or(|size| size == [it.input.h, it.input.w]);
        Ok(nearest.filter(keeps_size).unwrap_or(case))
    }

    /// A layer for `kernel` in place of one that it does not take, unless that goes against a flag.
    fn nearest(&self, kernel: &Kernel, case: &Case, keeps_input: bool) -> Option<Case> {
        case.op().filter(|_| !case.is_taken_by(kernel))?;
        let nearest = nearest_layer(kernel, case.clone(), keeps_input)?;
        self.allow(&nearest, &case.layer.bias).then_some(nearest)
    }

    /// Whether `case` has all that the flags ask for, `bias` being theirs. Filters that they name
    /// fit only their own layer.
    pub fn allow(&self, case: &Case, bias: &[f32]) -> bool {
        let layer = &case.layer;
        let names_filters = self.weights.is_some() || self.groups.is_some() || self.patches;
        !names_filters
            && (self.bias.is_none() || layer.bias == bias)
            && self.size.is_none_or(|size| size == layer.size)
            && self.stride.is_none_or(|stride| stride == layer.stride)
            && self.dilation.is_none_or(|dilation| dilation == layer.dilation)
            && self.pad.is_none_or(|pad| pad == layer.pad)
            && self.pad_mode.is_none_or(|mode| mode == layer.pad_mode)
            && self.activation.is_none_or(|activation| activation == layer.activation)
            && self.precision.is_none_or(|precision| precision == case.precision)
    }

    /// Whether there are any besides the kernel and the precision.
    pub fn describe_a_layer(&self) -> bool {
        Self { kernel: None, precision: None, ..self.clone() } != Self::default()
    }

    /// Changes what the flags name in `case`. Unless it `keeps_input`, that gets
    /// the channels that the weights read.
    pub fn lay_over(&self, case: Case, keeps_input: bool, tell: Tell) -> Result<Case> {
        let Case { mut input, layer, precision } = case;
        let mut layer = Layer {
            kind: if self.patches { Kind::Patches } else { layer.kind },
            size: self.size.unwrap_or(layer.size),
            stride: self.stride.unwrap_or(layer.stride),
            dilation: self.dilation.unwrap_or(layer.dilation),
            pad: self.pad.unwrap_or(layer.pad),
            pad_mode: self.pad_mode.unwrap_or(layer.pad_mode),
            groups: self.groups.unwrap_or(layer.groups),
            activation: self.activation.unwrap_or(layer.activation),
            ..layer
        };
        if let Some(weights) = self.read_weights()? {
            let is_free = !keeps_input && weights.dims.len() > 2;
            let dims = if is_free { InputDims::Any } else { InputDims::Fixed(input) };
            let known = self.known(Known::of(&dims), Some(&weights), &layer);
            let settled = settle(&mut Scene::default(), known, &self.weights_name(), tell)?;
            input.c = settled.input.c;
            self.set_weights(&mut layer, weights, &settled)?;
        } else if let Some(preset) = self.preset().filter(|_| self.weights.is_some()) {
            layer.weights = Weights::Preset(preset.into());
        }
        self.set_bias(&mut layer, input.c)?;
        Ok(Case { input, layer, precision })
    }

    /// A saved scene or a network keeps its layers, and takes only another kernel or precision.
    pub fn adjust(&self, scene: &mut Scene) -> Result<()> {
        scene.precision = self.precision.unwrap_or(scene.precision);
        ensure!(
            !self.describe_a_layer(),
            "a {} has its own layers: of the layer flags, only --kernel and --precision apply",
            if scene.layers.is_empty() { "network" } else { "scene" }
        );
        let Some(kernel) = &self.kernel else { return Ok(()) };
        // Naming a scene's own kernel only agrees to run it. Any other is for every convolution.
        let place = |kernel: &Kernel| kernel.path().and_then(|path| path.canonicalize().ok());
        let names_it = |own: &Kernel| place(kernel).is_some() && place(own) == place(kernel);
        if scene.kernels_mut().any(|own| names_it(own)) {
            for own in scene.kernels_mut().filter(|own| names_it(own)) {
                *own = kernel.clone();
            }
            return Ok(());
        }
        ensure!(
            scene.network.is_none() || !scene.layers.is_empty(),
            "--kernel: a network's layer is given a kernel in the window, or in its scene's `edits`"
        );
        let is_meant = |kind: Kind| {
            kind.has_weights() || kind == Kind::Patches || *kernel == Kernel::Reference
        };
        for layer in scene.layers.iter_mut().filter(|layer| is_meant(layer.kind)) {
            layer.kernel = kernel.clone();
        }
        Ok(())
    }

    /// Flags that say nothing of the filters or their geometry leave the window's first layer its
    /// padding. Any others describe a layer, which is then the same as it is for `run`.
    fn for_first_layer(mut self) -> Self {
        let geometry = [self.size, self.stride, self.dilation];
        if self.weights.is_none() && self.groups.is_none() && geometry == [None; 3] {
            self.pad.get_or_insert(Layer::default().pad);
        }
        self
    }

    /// The arguments that may name files.
    pub fn files(&self) -> impl Iterator<Item = &OsStr> {
        self.weights.iter().chain(&self.bias).map(OsString::as_os_str)
    }

    /// Lays the flags that were given over a lesson's own settings, and reads its input.
    pub fn load_for_lesson(
        &self,
        file: &mut SceneFile,
        changes: &mut Changes,
        tell: Tell,
    ) -> Result<Frame> {
        ensure!(!self.patches, "--patches does not apply to a lesson: see the im2col one");
        let (input, weights) = (Input::read(file, tell)?, self.read_weights()?);
        let scene = &mut file.scene;
        scene.precision = self.precision.unwrap_or(scene.precision);

        // A lesson takes the channels and the patch that its weights need, so they need not fit.
        let (dims, template) = (input.dims(), Layer::default());
        let with_input = self.known(Known::of(&dims), weights.as_ref(), &template);
        let fits = Known { axes: scene.axes, ..with_input }.settle().is_ok_and(|it| it.fits);
        let settled = if weights.is_some() && fits && matches!(input, Input::Array(_)) {
            settle(scene, with_input, &self.weights_name(), tell)?
        } else {
            settle(scene, Known::of(&dims), "", tell)?;
            settle(
                scene,
                Known { input: &InputDims::Any, ..with_input },
                &self.weights_name(),
                tell,
            )?
        };
        let is_bank = settled.weights_axes.is_some();
        let layer = Self { kernel: None, ..self.clone() }.layer(weights, &settled)?;
        self.change(changes, layer, is_bank.then_some(settled.input.c));
        input.into_frame(scene, tell)
    }

    /// `layer` is what the flags describe, and `channels` what its weights read, if they say.
    fn change(&self, changes: &mut Changes, layer: Layer, channels: Option<usize>) {
        let file = self.weights.as_ref().filter(|_| self.preset().is_none());
        let saved = std::mem::take(changes);
        *changes = Changes {
            channels: channels.or(saved.channels),
            kind: file.map(|_| layer.kind).or(saved.kind),
            size: file.map(|_| layer.size).or(self.size).or(saved.size),
            stride: self.stride.or(saved.stride),
            dilation: self.dilation.or(saved.dilation),
            pad: self.pad.map(|_| layer.pad).or(saved.pad),
            pad_mode: self.pad_mode.or(saved.pad_mode),
            maps: channels.map(|_| layer.maps).or(saved.maps),
            groups: channels.map(|_| layer.groups).or(self.groups).or(saved.groups),
            bias: self.bias.as_ref().map(|_| layer.bias).or(saved.bias),
            activation: self.activation.or(saved.activation),
            kernel: self.kernel.clone().filter(|kernel| *kernel != Kernel::Auto).or(saved.kernel),
            weights: self.weights.as_ref().map(|_| layer.weights).or(saved.weights),
            ..saved
        };
    }

    /// Adds what the flags say to `known`.
    fn known<'a>(
        &self,
        known: Known<'a>,
        weights: Option<&'a Array>,
        layer: &'a Layer,
    ) -> Known<'a> {
        Known {
            weights: weights.map(|array| &array.dims[..]),
            weights_axes: self.weights_axes,
            groups: self.groups,
            layer: Some(layer),
            ..known
        }
    }

    fn weights_name(&self) -> String {
        self.weights.as_deref().unwrap_or("classics".as_ref()).display().to_string()
    }

    fn preset(&self) -> Option<Preset> {
        self.weights_name().parse().ok()
    }

    /// `None` for a preset.
    fn read_weights(&self) -> Result<Option<Array>> {
        if self.arranged.is_some() {
            return Ok(self.arranged.clone());
        }
        let Some(name) = self.weights.as_ref().filter(|_| self.preset().is_none()) else {
            ensure!(self.weights_axes.is_none(), "--weights-axes needs --weights with an array");
            return Ok(None);
        };
        let path = Path::new(name);
        let read = || {
            ensure!(
                path.exists() || source::file_of(path).extension().is_some(),
                "no such file, and the presets are {}",
                Preset::VARIANTS.join(", ")
            );
            Ok(source::read_parameter(path, "weight")?)
        };
        read().map(Some).with_context(|| format!("--weights {}", name.display()))
    }

    /// All that the flags say by themselves, for an input of `channels`.
    fn layer_without_arrays(&self, channels: usize) -> Layer {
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
        if let Some(preset) = self.preset() {
            layer.weights = Weights::Preset(preset.into());
            let per_channel = self.groups.is_none_or(|groups| groups == channels);
            match preset.is_bank() {
                true => layer.maps = layer.maps.next_multiple_of(layer.groups),
                false if per_channel => layer.kind = Kind::Depthwise,
                false => layer.maps = layer.groups,
            }
        }
        let kind = self.gives_patches().then_some(Kind::Patches).or(self.kind);
        Layer { kind: kind.unwrap_or(layer.kind), ..layer }
    }

    fn gives_patches(&self) -> bool {
        let is_im2col =
            matches!(&self.kernel, Some(Kernel::Described(kernel)) if kernel.has_patches());
        self.patches || (is_im2col && self.size.is_some() && self.weights.is_none())
    }

    fn layer(&self, weights: Option<Array>, settled: &Settled) -> Result<Layer> {
        let channels = settled.input.c;
        let mut layer = self.layer_without_arrays(channels);
        if let Some(weights) = weights {
            self.set_weights(&mut layer, weights, settled)
                .with_context(|| format!("--weights {}", self.weights_name()))?;
        }
        if self.gives_patches() {
            let has_sums = self.bias.is_some() || layer.activation != Activation::None;
            ensure!(
                !has_sums,
                "patches have no bias or activation: give --weights, and not --patches, for the convolution"
            );
            return Ok(Layer { kind: Kind::Patches, ..layer });
        }
        if self.kind == Some(Kind::Transposed)
            || matches!(&self.kernel, Some(Kernel::Described(kernel)) if kernel.transposed)
        {
            layer = layer.transposed(channels)?;
        }
        self.set_bias(&mut layer, channels).map(|()| layer)
    }

    fn set_bias(&self, layer: &mut Layer, channels: usize) -> Result<()> {
        if let Some(bias) = &self.bias {
            let maps = layer.weights_shape(channels)?.n;
            layer.bias =
                read_bias(bias, maps).with_context(|| format!("--bias {}", bias.display()))?;
        }
        Ok(())
    }

    fn set_weights(&self, layer: &mut Layer, weights: Array, settled: &Settled) -> Result<()> {
        settled.set_weights(layer, settled.arrange(weights)?)?;
        let [height, width] = layer.size;
        ensure!(
            self.size.is_none_or(|size| size == layer.size),
            "its filters are {height}×{width}, which is not what --size says"
        );
        Ok(())
    }
}

fn read_bias(argument: &OsStr, maps: usize) -> Result<Vec<f32>> {
    let number = argument.to_str().and_then(|text| text.parse::<f32>().ok());
    let values = match number {
        Some(number) => vec![number],
        None => source::read_parameter(argument.as_ref(), "bias")?.into_floats(),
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
    use super::*;

    fn with(change: fn(&mut LayerOptions)) -> LayerOptions {
        let mut options = LayerOptions::default();
        change(&mut options);
        options
    }

    #[test]
    fn the_first_layer_keeps_its_padding_until_flags_describe_another() {
        let pad = |change| with(change).for_first_layer().layer_without_arrays(3).pad;
        assert_eq!(pad(|it| it.kernel = "packed-conv".parse().ok()), Padding::Same);
        assert_eq!(pad(|it| it.precision = Some(Precision::F16)), Padding::Same);
        assert_eq!(pad(|it| it.activation = Some(Activation::Relu)), Padding::Same);
        assert_eq!(pad(|it| it.bias = Some("1".into())), Padding::Same);
        assert_eq!(pad(|it| it.pad_mode = Some(PadMode::Reflect)), Padding::Same);
        assert_eq!(pad(|it| it.pad = Some(Padding::Sides([2; 4]))), Padding::Sides([2; 4]));
        assert_eq!(pad(|it| it.weights = Some("sobel".into())), Padding::Sides([0; 4]));
        assert_eq!(pad(|it| it.stride = Some([2; 2])), Padding::Sides([0; 4]));
    }

    #[test]
    fn the_first_layer_is_one_that_its_kernel_takes_unless_the_flags_forbid_it() {
        let layer = |change| {
            let kernel = Some("examples/kernels/separate.toml".parse().unwrap());
            let options = LayerOptions { kernel, ..with(change) };
            let mut scene = Scene::default();
            let input = InputDims::Fixed(Shape::new(1, 3, 64, 64));
            options.describe_for_window(&mut scene, Known::of(&input), &drop).unwrap();
            (scene.layers[0].kind, scene.layers[0].size)
        };
        assert_eq!(layer(|_| {}), (Kind::Depthwise, [3, 3]));
        assert_eq!(layer(|it| it.size = Some([5; 2])), (Kind::Depthwise, [5, 5]));
        assert_eq!(layer(|it| it.activation = Some(Activation::Sigmoid)).0, Kind::Conv);
        assert_eq!(layer(|it| it.groups = Some(1)).0, Kind::Conv);
        assert_eq!(layer(|it| it.size = Some([99; 2])).0, Kind::Conv);
    }
}
