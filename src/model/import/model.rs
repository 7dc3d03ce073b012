use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::math::tensor::{Array, Number, Shape};
use crate::source::Framing;

/// A trained network as ONNX would describe it, whatever file it came from, for any input size.
#[derive(Clone, Debug, Default)]
pub struct Model {
    pub opset: i64,
    pub input: String,
    /// What the model says of its input's axes, and the length of those that are fixed.
    pub input_dims: Option<Vec<Option<usize>>>,
    /// The input's type, if it takes bytes and not floats.
    pub integer_input: Option<Number>,
    pub further_inputs: Vec<FurtherInput>,
    /// In the order that they run.
    pub steps: Vec<Step>,
    pub constants: HashMap<String, Array>,
    /// Tensors that the file names but that we cannot have, and why.
    pub lacking: HashMap<String, String>,
    pub outputs: Vec<String>,
    /// What the model's configuration asks for, with red first.
    pub statistics: Option<Statistics>,
    pub takes_bgr: bool,
    pub framing: Option<Framing>,
    /// The files beside its own that hold its weights.
    pub external_files: BTreeSet<PathBuf>,
    /// By number. Empty if the model names none.
    pub class_names: HashMap<usize, String>,
}

/// An input that the source does not feed.
#[derive(Clone, Debug)]
pub struct FurtherInput {
    pub name: String,
    pub number: Number,
    pub dims: Option<Vec<Option<usize>>>,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub operator: String,
    /// An empty name leaves an optional one out.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    pub attributes: BTreeMap<String, Attribute>,
    /// The paths of the author's modules that it is part of, outermost first.
    pub modules: Vec<String>,
    /// The path of its convolution, if the exporter has folded a batch norm into that.
    pub folded: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Attribute {
    /// One number, a list or a tensor.
    Numbers(Array),
    Text(String),
    Branch(Arc<Branch>),
    /// Such as a list of texts.
    Other,
}

/// A graph within a step. What it reads from outside is added to that step's inputs.
#[derive(Debug)]
pub struct Branch {
    pub steps: Vec<Step>,
    pub constants: HashMap<String, Array>,
    pub outputs: Vec<String>,
}

/// A picture's colours, in 0..1, go in as (value − mean) / deviation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Statistics {
    pub mean: [f32; 3],
    pub deviation: [f32; 3],
    /// Blue is the first channel, and has the first mean and deviation.
    pub bgr: bool,
}

impl Statistics {
    pub fn new(mean: [f32; 3], deviation: [f32; 3]) -> Self {
        Self { mean, deviation, bgr: false }
    }
}

impl FurtherInput {
    /// Such as "1×any×4".
    pub fn shape(&self) -> String {
        self.dims.as_deref().map_or("any shape".into(), declared)
    }
}

fn declared(dims: &[Option<usize>]) -> String {
    let lengths = dims.iter().map(|len| len.map_or("any".into(), |len| len.to_string()));
    match dims {
        [] | [Some(1)] => "one number".into(),
        [Some(count)] => format!("{count} numbers"),
        _ => lengths.collect::<Vec<_>>().join("×"),
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Normalize {
    #[default]
    Imagenet,
    /// 0 to 1.
    Unit,
    /// −1 to 1.
    Signed,
    /// 0 to 255.
    Byte,
}

impl Normalize {
    pub fn statistics(self) -> Statistics {
        let (mean, deviation) = match self {
            Self::Imagenet => ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
            Self::Unit => ([0.0; 3], [1.0; 3]),
            Self::Signed => ([0.5; 3], [0.5; 3]),
            Self::Byte => ([0.0; 3], [1.0 / 255.0; 3]),
        };
        Statistics::new(mean, deviation)
    }
}

impl Model {
    /// With an input of any height and width, if it takes pictures.
    pub fn with_free_size(&self) -> Self {
        let (mut free, rows) = (self.clone(), if self.is_channels_last() { 1 } else { 2 });
        if let Some(dims) = free.input_dims.as_mut().filter(|dims| dims.len() == 4) {
            dims[rows..rows + 2].fill(None);
        }
        free
    }

    /// Such as "1×3×any×any".
    pub fn input_shape(&self) -> String {
        self.input_dims.as_deref().map_or("pictures".into(), declared)
    }

    /// Whether it takes pictures as (N, H, W, C).
    pub fn is_channels_last(&self) -> bool {
        matches!(self.input_dims.as_deref(), Some(&[_, h, _, Some(1 | 3)]) if h.is_none_or(|h| h > 16))
    }

    /// The declared (N, C, H, W) of a model whose input has four axes.
    pub(crate) fn picture_dims(&self) -> Option<[Option<usize>; 4]> {
        let [n, a, b, c] = self.input_dims.as_deref()?.try_into().ok()?;
        Some(if self.is_channels_last() { [n, c, a, b] } else { [n, a, b, c] })
    }

    /// One image in colour, of 224×224, unless the model says otherwise.
    pub fn usual_input(&self) -> Shape {
        let [height, width] = self.framing.and_then(|own| own.size).unwrap_or([224; 2]);
        let usual = [1, 3, height, width];
        match (self.picture_dims(), &self.input_dims) {
            (Some(dims), _) => [0, 1, 2, 3].map(|axis| dims[axis].unwrap_or(usual[axis])).into(),
            (None, Some(dims)) => {
                let mut lengths = dims.iter().rev().map(|len| len.unwrap_or(1));
                let [w, h, c, n] = [(); 4].map(|()| lengths.next().unwrap_or(1));
                Shape { n, c, h, w }
            }
            (None, None) => usual.into(),
        }
    }

    /// Whether a tensor of this shape has the channels, height and width that it takes.
    pub fn takes(&self, input: Shape) -> bool {
        let declared = self.picture_dims().map(Vec::from).or_else(|| self.input_dims.clone());
        let lengths = [input.w, input.h, input.c];
        let is_declared = (declared.iter().flatten().rev().zip(lengths))
            .all(|(wanted, length)| wanted.is_none_or(|wanted| wanted == length));
        is_declared && self.convolved_channels().is_none_or(|channels| channels == input.c)
    }

    /// The channels that a 2-D convolution reads straight from the input, if one does.
    fn convolved_channels(&self) -> Option<usize> {
        let reads_input = |step: &&Step| step.inputs.first() == Some(&self.input);
        let conv = self.steps.iter().filter(reads_input).find(|step| step.operator == "Conv")?;
        let groups = match conv.attributes.get("group") {
            Some(Attribute::Numbers(groups)) => groups.values().next()? as usize,
            _ => 1,
        };
        let [_, channels, _, _] = self.constants.get(conv.inputs.get(1)?)?.dims[..] else {
            return None;
        };
        channels.checked_mul(groups)
    }

    /// The only height and width that it takes, if there is only one.
    pub fn fixed_size(&self) -> Option<[usize; 2]> {
        let [_, _, height, width] = self.picture_dims()?;
        Some([height?, width?])
    }
}
