//! Reads the dumps of Debug's case, and judges them against the reference or one another.

mod refit;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
pub use refit::Refit;
use refit::refits;
use strum::VariantArray;

use super::compared::Compared;
use super::verdict_card::{Tone, VerdictCard};
use crate::base::progress::Progress;
use crate::compute::engine::{Flat, Snapshot, Value};
use crate::compute::gpu::Gpu;
use crate::compute::graph::{Node, NodeId};
use crate::diagnose::{
    Clue, DiagnoseError, Dump, Errors, Form, Hypothesis, LayoutScore, Mistake, Quantisation,
    Question, Subject, Verdict, storage_type,
};
use crate::math::conv::Activation;
use crate::math::layout::{Addressing, Layout};
use crate::math::op::Op;
use crate::math::tensor::{Element, Precision, Shape, Tensor};
use crate::math::tolerance::Tolerance;
use crate::model::scene::Layer;
use crate::model::scene::debugging::{Against, Case};
use crate::source;

/// A dump on the GPU, under the best layout that we know for it.
#[derive(Clone)]
pub struct Loaded {
    pub flat: Flat,
    pub memory: Addressing,
    pub element: Element,
}

pub struct Answer {
    pub loaded: Option<Loaded>,
    pub outcome: Result<Findings>,
    /// Other settings of the layer, under which a dump of the wrong length would fit.
    pub fitting: Vec<Refit>,
}

pub struct Findings {
    pub report: VerdictCard,
    pub compared: Compared,
    /// The dump against what the fault that it is accused of would give.
    pub accused: Option<Compared>,
    /// The activation that the kernel is accused of applying.
    pub applied: Option<Activation>,
    /// Where it `is_rounding`, these are all differences.
    pub errors: Option<Errors>,
    pub is_rounding: bool,
    pub memory: Addressing,
    /// As the dump's bytes are.
    pub element: Element,
    pub form: Form,
    /// The byte at which the tensor starts, and the bytes of an element.
    pub bytes: [usize; 2],
    /// The evidence for the layout, the chosen one first.
    pub scores: Vec<LayoutScore>,
}

/// A question about the node `id` of `snapshot`. `layer` has that node's settings, if it has any.
pub struct Inquiry {
    pub gpu: Arc<Gpu>,
    pub case: Case,
    pub snapshot: Snapshot,
    pub id: NodeId,
    pub layer: Option<Layer>,
}

impl Inquiry {
    pub fn answer(mut self, progress: &Progress) -> Answer {
        let (dump, layout) = match self.gpu.clone().scoped(|| self.dump()) {
            Ok(read) => read,
            Err(error) => return Answer { loaded: None, outcome: Err(error), fitting: Vec::new() },
        };
        let outcome = self.gpu.scoped(|| match self.case.against {
            Against::Reference => self.diagnosed(&dump, layout.as_ref(), progress),
            Against::Other | Against::Nothing => self.unreferenced(&dump, layout.as_ref()),
        });
        let is_misfit = outcome
            .as_ref()
            .is_err_and(|error| matches!(error.downcast_ref(), Some(DiagnoseError::Length(_))));
        let fitting = match self.layer.as_ref().zip(self.op()) {
            Some((layer, op)) if is_misfit && self.case.against == Against::Reference => {
                refits(layer, op, &dump, layout.as_ref())
            }
            _ => Vec::new(),
        };
        let loaded = self.case.dump.as_ref().and_then(|_| self.load(&dump, outcome.as_ref().ok()));
        Answer { loaded, outcome, fitting }
    }

    fn op(&self) -> Option<&Op> {
        self.snapshot.graph.node(self.id).map(|node| &node.op)
    }

    /// The layer that ends with the node in question, and its first node. A model's average or
    /// resize has up to three.
    fn subject(&self) -> Option<(Subject, &Node)> {
        let (graph, last) = (&self.snapshot.graph, self.snapshot.graph.node(self.id)?);
        let before = |node: &&Node| graph.node(node.inputs[0]).filter(|it| it.name == last.name);
        let mut nodes: Vec<_> = std::iter::successors(Some(last), before).take(3).collect();
        nodes.reverse();
        let ops: Vec<_> = nodes.iter().map(|node| &node.op).collect();
        (0..ops.len()).find_map(|first| Some((Subject::of_chain(&ops[first..])?, nodes[first])))
    }

    /// The type that byte offsets count in. An array's values are always `read_as` f32.
    fn element(&self, read_as: Element) -> Element {
        let is_half = match &self.case.dump {
            Some(path) => source::stored_dtype(path).is_some_and(|name| name == "float16"),
            None => self.snapshot.graph.precision == Precision::F16,
        };
        let stated = Element::VARIANTS.iter().find(|&&it| self.case.element == Some(it.into()));
        if is_half { Element::F16 } else { stated.copied().unwrap_or(read_as) }
    }

    /// Only a headerless dump has use for a type and an offset, so any other makes it forget them.
    fn dump(&mut self) -> Result<(Dump, Option<Layout>)> {
        let file = self.case.dump.as_deref().map(read).transpose()?;
        if !matches!(file, Some(Dump::Bytes(_))) {
            (self.case.element, self.case.offset) = (None, None);
        }
        if let Some(mut dump) = file {
            if let Some(offset) = self.case.offset {
                dump = dump.skipping(offset).context("the offset is past the dump")?;
            }
            if let Some(number) = self.case.element {
                dump = dump.of_type(number).context("the type does not fit the dump")?;
            }
            return Ok((dump, self.case.layout.clone()));
        }
        let output = &self.snapshot.outputs[self.id.0];
        let (values, layout) = match &output.memory {
            None => (output.value.read(&self.gpu)?.into_values(), Layout::known("nchw")),
            Some(memory) => {
                let (result, _) =
                    memory.bands[0].operands.last().context("the kernel has no result")?;
                (memory.read_result(&self.gpu)?, result.memory.layout().clone())
            }
        };
        Ok((Dump::Values(values), self.case.layout.clone().or(Some(layout))))
    }

    fn diagnosed(
        &self,
        dump: &Dump,
        layout: Option<&Layout>,
        progress: &Progress,
    ) -> Result<Findings> {
        let gpu = &*self.gpu;
        let (subject, first) = self.subject().context("there is no layer to compare with")?;
        let inputs = first.inputs.iter().map(|&id| self.snapshot.read(gpu, id));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        let inputs: Vec<&Tensor> = inputs.iter().map(|input| &**input).collect();
        let zeros = self.case.integers;
        let right = if zeros.is_empty() {
            Hypothesis::right(subject)
        } else {
            let quantisation = Quantisation {
                input_zero: zeros.input,
                weight_zeros: zeros.weights.map(|zero| vec![zero.into()]),
                multipliers: zeros.multiplier.map(|multiplier| vec![multiplier]),
                output_zero: zeros.output,
            };
            let conv = subject.conv().context("zero points need a convolution")?;
            quantisation.right(conv, inputs[0], dump)?
        };
        let diagnosis = Question::new(right, &inputs).in_layout(layout).diagnose(dump, progress)?;
        let mistakes = match &diagnosis.verdict {
            Verdict::Fault(finding) => std::slice::from_ref(&finding.mistake),
            Verdict::Unknown(Clue::Pair(pair)) => &pair[..],
            _ => &[],
        };
        let applied = mistakes.iter().find_map(|mistake| match mistake {
            Mistake::Activation(activation) => Some(*activation),
            _ => None,
        });
        // A verdict of rounding can be challenged only by someone who sees the differences.
        let is_rounding = matches!(diagnosis.verdict, Verdict::Rounding(_));
        let differences = is_rounding.then(|| diagnosis.differences());
        let (element, form) = (self.element(diagnosis.read_as), diagnosis.form);
        let number = self.case.element.or(dump.integer_type());
        let width = number.map_or(element.bytes(), |number| number.bytes());
        let skipped = self.case.offset.unwrap_or(0);
        let bytes = match dump {
            Dump::Bytes(_) => [skipped + form.start, form.number.bytes()],
            _ => [skipped + form.start * width, width],
        };
        let (report, got) = (VerdictCard::of(&diagnosis), Value::of(gpu, diagnosis.got)?);
        let against =
            |tensor| anyhow::Ok(Compared::new(gpu, Value::of(gpu, tensor)?, got.clone())?);
        let accused = match diagnosis.verdict {
            Verdict::Fault(finding) => Some(against(finding.predicted)?),
            _ => None,
        };
        Ok(Findings {
            report,
            accused,
            applied,
            compared: against(diagnosis.expected)?,
            errors: differences.or(Some(diagnosis.errors)),
            is_rounding,
            element,
            form,
            bytes,
            memory: diagnosis.memory,
            scores: diagnosis.scores,
        })
    }

    fn unreferenced(&self, dump: &Dump, layout: Option<&Layout>) -> Result<Findings> {
        let (gpu, case) = (&*self.gpu, &self.case);
        let shape = case.shape.unwrap_or(self.snapshot.graph.shape(self.id));
        let patches = self.op().filter(|op| matches!(op, Op::Patches(_)) && op.output() == shape);
        let taps = patches.map(|op| op.geometry().tap_count());
        let (memory, element) = dump.lay_out((shape, taps), layout, None)?;
        let element = self.element(element);
        let got = memory.unpack(&dump.values(element));
        let (report, compared, errors) = match case
            .other
            .as_ref()
            .filter(|_| case.against == Against::Other)
        {
            None => {
                let advice = match case.against {
                    Against::Other => "Choose the other dump above.",
                    _ => {
                        "With no reference, the layout is only the first that has the right length. Try others."
                    }
                };
                let title = format!("{shape}, read as {} in {element}", memory.layout());
                (
                    VerdictCard::new(Tone::Plain, title, advice),
                    Compared::alone(Value::of(gpu, got)?),
                    None,
                )
            }
            Some(path) => {
                let other = read(path)?;
                let layout = case.other_layout.as_ref().or(Some(memory.layout()));
                let laid = other.lay_out((shape, taps), layout, None);
                let (other_memory, other_element) = laid.context("the other dump does not fit")?;
                let expected = other_memory.unpack(&other.values(other_element));
                let [first, second] = [&expected, &got].map(|tensor| {
                    Tolerance::of(storage_type(Element::F32, tensor.values())).between_results
                });
                let errors = Errors::between(&expected, &got, first.max(second));
                let compared = Compared::new(gpu, Value::of(gpu, expected)?, Value::of(gpu, got)?)?;
                (VerdictCard::between_dumps(&errors), compared, Some(errors))
            }
        };
        Ok(Findings {
            report,
            compared,
            accused: None,
            applied: None,
            errors,
            is_rounding: false,
            memory,
            element,
            form: Form { start: 0, number: element.into() },
            bytes: [
                case.offset.unwrap_or(0),
                case.element.map_or(element.bytes(), |it| it.bytes()),
            ],
            scores: Vec::new(),
        })
    }

    /// A dump that fits nothing is still a row of numbers.
    fn load(&self, dump: &Dump, outcome: Option<&Findings>) -> Option<Loaded> {
        let element = outcome.map(|outcome| outcome.element);
        let element = self.element(element.unwrap_or_else(|| dump.likely_element()));
        let form = outcome.map_or(Form { start: 0, number: element.into() }, |it| it.form);
        let mut values =
            Some(dump.values_from(form.start, form.number)).filter(|it| !it.is_empty())?;
        // A dump may end before the padding of its last row.
        if let Some(size) = outcome.map(|it| it.memory.size()).filter(|&size| size > values.len()) {
            values.to_mut().resize(size, 0.0);
        }
        let row =
            || Layout::known("nchw").bind(Shape::new(1, 1, 1, values.len()), element.bytes()).ok();
        let memory = outcome.map(|outcome| outcome.memory.clone()).or_else(row)?;
        Some(Loaded { flat: Flat::upload(&self.gpu, &values).ok()?, memory, element })
    }
}

fn read(path: &Path) -> Result<Dump> {
    ensure!(source::file_of(path).is_file(), "{}: no such file", path.display());
    Ok(Dump::read(path)?)
}
