//! One layer of a finished comparison again, with its tensors, for the Diagnose view.

use std::sync::Arc;

use super::arithmetic::Arithmetic;
use super::dumps::stamp;
use super::judge::{Outcome, as_one_operation, judge};
use super::reading::Reader;
use super::run::Run;
use super::walk::{node_of, stretches};
use super::{CompareError, Comparison, LayerDump, LayerFinding};
use crate::base::progress::Progress;
use crate::compute::graph::NodeId;
use crate::diagnose::{Diagnosis, Dump, Question};
use crate::math::layout::Layout;
use crate::math::tensor::Tensor;
use crate::model::network::Network;

impl Comparison {
    /// The finding's dump beside what we make of the other engine's input to it. The verdict is
    /// the finding's: a diagnosis sees no further than one operation.
    pub fn examine(
        &self,
        network: &Network,
        finding: usize,
        progress: &Progress,
    ) -> Result<Diagnosis, CompareError> {
        let own = &self.findings[finding];
        let mut read = own.after.iter().map(|&before| &self.findings[before]).chain([own]);
        if let Some(changed) = read.find(|it| it.path.as_deref().and_then(stamp) != it.stamp) {
            return Err(CompareError::Changed(changed.name.clone()));
        }
        let dumped = self.findings[..=finding].iter().filter_map(|it| {
            Some(LayerDump { layer: it.layer, name: it.name.clone(), path: it.path.clone()? })
        });
        let mut stretches = stretches(network, dumped.collect::<Vec<_>>().iter());
        let (stretch, given) = match own.layer {
            0 => (stretches.swap_remove(0), vec![self.frame.clone()]),
            _ => {
                let stretch = stretches.pop().expect("it has a dump");
                let given = stretch.given.iter().map(|&id| self.given(network, own, id));
                let given = given.collect::<Result<_, _>>()?;
                (stretch, given)
            }
        };
        let dump = match own.path.as_ref().filter(|_| !own.is_inferred) {
            Some(path) => Dump::read(path)?,
            None => Dump::Values(self.input.values().into()),
        };
        let run =
            Run { stretch: &stretch, given: &given, slip: None, habits: own.habits, progress };
        let expected = run.replay(Arithmetic::EXACT, None)?;
        let planar = Layout::known("nchw");
        let layout = if own.is_inferred { Some(&planar) } else { own.layout() };
        let of_copy = |slack| {
            Question::of_copy(&expected).in_layout(layout).allowing(slack).diagnose(&dump, progress)
        };
        let reader = Reader::new(&dump, None, layout);
        if own.verdict.is_right() {
            let whole = as_one_operation(run, &reader, (Arithmetic::EXACT, 0.0))?
                .filter(|it| own.layer > 0 && it.is_right());
            return Ok(whole.map_or_else(|| of_copy(f32::MAX.into()), Ok)?);
        }
        if own.layer > 0
            && let Outcome::Own(judgement) = judge(run, &reader, None)?
            && let Some(diagnosis) = judgement.diagnosis
        {
            return Ok(diagnosis);
        }
        Ok(of_copy(0.0)?)
    }

    /// The other engine's tensor `id`, which the stretch of `reader` starts from.
    fn given(
        &self,
        network: &Network,
        reader: &LayerFinding,
        id: NodeId,
    ) -> Result<Arc<Tensor>, CompareError> {
        if id == node_of(network, 0) {
            return Ok(self.input.clone());
        }
        let mut before = reader.after.iter().map(|&finding| &self.findings[finding]);
        let Some(finding) = before.find(|finding| node_of(network, finding.layer) == id) else {
            return Ok(self.frame.clone());
        };
        let unreadable =
            || CompareError::Unreadable(format!("the dump of {} does not fit", finding.name));
        let (path, place) =
            finding.path.as_ref().zip(finding.place.as_ref()).ok_or_else(unreadable)?;
        Ok(Arc::new(place.read(&Dump::read(path)?).ok_or_else(unreadable)?))
    }
}
