//! Which layers a user's kernel is timed on: those that were asked for, changed until it takes them.

use anyhow::{Result, ensure};

use super::Workload;
use crate::app::headless::{LayerOptions, Tell};
use crate::compute::kernel::Kernel;
use crate::debug::check::{Case, nearest_layer};
use crate::math::conv::{Activation, Padding};
use crate::math::tensor::{Precision, Shape};
use crate::model::filter::Preset;
use crate::model::scene::{Kind, Layer, Weights};

const USUAL_INPUT: Shape = Shape::new(1, 64, 56, 56);

/// What flags say of the layers.
pub struct LayerChoice<'a> {
    pub options: &'a LayerOptions,
    pub shape: Option<Shape>,
    pub maps: Option<usize>,
    pub tell: Tell<'a>,
}

/// The settings that were asked for, and so stay as they are.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Stated {
    pub activation: bool,
    pub bias: bool,
    pub pad: bool,
    pub precision: bool,
}

impl LayerChoice<'_> {
    pub fn is_of_one_layer(&self) -> bool {
        self.shape.is_some() || self.maps.is_some() || self.options.describe_a_layer()
    }

    /// With their names. Unless the `workloads` are given by the user, one layer takes their place if
    /// flags describe it, or follows them if one of the `kernels` takes none.
    pub fn layers(
        &self,
        workloads: &[Workload],
        are_given: bool,
        kernels: &[&Kernel],
    ) -> Result<Vec<(String, Case)>> {
        let mut layers = Vec::new();
        for workload in workloads.iter().filter(|_| are_given || !self.is_of_one_layer()) {
            let (case, stated) = workload.case(self.options.precision.unwrap_or_default())?;
            let case = self.options.lay_over(case, true, self.tell)?;
            layers.push((workload.name.clone(), self.fitted(case, stated, kernels)));
        }
        let is_idle = |kernel: &&Kernel| !layers.iter().any(|(_, case)| case.is_taken_by(kernel));
        let idle = kernels.iter().copied().find(is_idle);
        if !are_given && (layers.is_empty() || idle.is_some()) {
            layers.push(("layer".into(), self.one_layer(idle)?));
        }
        Ok(layers)
    }

    fn one_layer(&self, kernel: Option<&Kernel>) -> Result<Case> {
        let input = self.shape.unwrap_or(USUAL_INPUT);
        let is_transposed = matches!(kernel, Some(Kernel::Described(kernel)) if kernel.transposed);
        let layer = Layer {
            kind: if is_transposed { Kind::Transposed } else { Kind::Conv },
            maps: self.maps.unwrap_or(input.c),
            pad: Padding::Sides([0; 4]),
            weights: Weights::Preset(Preset::Random.into()),
            ..Layer::default()
        };
        let case = Case::new(&layer, input, self.options.precision.unwrap_or_default());
        let case = self.options.lay_over(case, self.shape.is_some(), self.tell)?;
        let case = self.fitted(case, Stated::default(), kernel.as_slice());
        let has_maps = |case: &Case| {
            let output = case.layer.output(case.input).ok();
            self.maps.zip(output).is_none_or(|(maps, output)| maps == output.c)
        };
        ensure!(has_maps(&case), "--maps: the other flags give the layer another number");
        let kernel = kernel.filter(|kernel| case.op().is_some() && !case.is_taken_by(kernel));
        let nearest = kernel.and_then(|kernel| nearest_layer(kernel, case.clone(), true));
        let is_allowed = |it: &Case| has_maps(it) && self.options.allow(it, &case.layer.bias);
        Ok(nearest.filter(is_allowed).unwrap_or(case))
    }

    fn fitted(&self, case: Case, by_workload: Stated, kernels: &[&Kernel]) -> Case {
        let options = self.options;
        let stated = Stated {
            activation: by_workload.activation || options.activation.is_some(),
            bias: by_workload.bias || options.bias.is_some(),
            pad: options.pad.is_some() || options.pad_mode.is_some(),
            precision: options.precision.is_some(),
        };
        kernels.iter().fold(case, |case, kernel| stated.fit(case.clone(), kernel).unwrap_or(case))
    }
}

impl Stated {
    /// `case` with the fewest changes to the other settings with which `kernel` takes it.
    fn fit(self, mut case: Case, kernel: &Kernel) -> Option<Case> {
        type Change = Box<dyn Fn(&mut Case)>;
        let mut changes: Vec<Change> = Vec::new();
        if !self.precision {
            changes.push(Box::new(|case| case.precision = Precision::F16));
        }
        if !self.bias {
            changes.push(Box::new(|case| case.layer.bias = vec![0.0]));
        }
        if !self.pad {
            changes.push(Box::new(pad_beforehand));
        }
        for activation in Activation::ALL.into_iter().filter(|_| !self.activation) {
            changes.push(Box::new(move |case| case.layer.activation = activation));
        }
        let mut least = case.faults_for(kernel)?;
        for change in changes {
            if least == 0 {
                break;
            }
            let mut next = case.clone();
            change(&mut next);
            if let Some(faults) = next.faults_for(kernel).filter(|&faults| faults < least) {
                (least, case) = (faults, next);
            }
        }
        (least == 0).then_some(case)
    }
}

/// The input grows by its padding, as it does in an engine that pads in a pass of its own.
fn pad_beforehand(case: &mut Case) {
    let Ok(geometry) = case.layer.geometry(case.input) else { return };
    if case.layer.kind != Kind::Transposed {
        case.input.h += geometry.y().pad.iter().sum::<usize>();
        case.input.w += geometry.x().pad.iter().sum::<usize>();
    }
    case.layer.pad = Padding::Sides([0; 4]);
}
