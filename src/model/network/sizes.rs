//! Finds the sizes that a graph accepts, where its input does not declare them.

use super::{Network, Refusal};

/// A side that halves as often as any network halves it.
const EVEN: usize = 256;
const MULTIPLES: [usize; 7] = [1, 2, 4, 8, 16, 32, 64];
/// What a graph that takes only one size is likely to have been traced at.
const USUAL_SIDES: [usize; 9] = [224, 299, 28, 32, 112, 384, 416, 512, 640];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accepted {
    MultiplesOf(usize),
    Only([usize; 2]),
}

impl Accepted {
    /// `lower` gives the network for a picture of a height and width, if that goes in at all.
    pub fn find(lower: impl Fn([usize; 2]) -> Option<Network>) -> Self {
        let misfits = |size| lower(size).map_or(usize::MAX, |network| network.misfits());
        // One side is just under a round number and one just over, since a stride may round either way.
        let awkward = |multiple: usize| [EVEN - multiple, EVEN + multiple];
        if misfits(awkward(1)) == 0 {
            return Self::MultiplesOf(1);
        }
        let fewest = misfits([EVEN; 2]);
        if fewest > 0
            && let Some(side) = USUAL_SIDES.into_iter().find(|&side| misfits([side; 2]) == 0)
        {
            return Self::Only([side; 2]);
        }
        match MULTIPLES.into_iter().find(|&multiple| misfits(awkward(multiple)) <= fewest) {
            Some(multiple) => Self::MultiplesOf(multiple),
            None if misfits([EVEN / 2, EVEN / 2 * 3]) <= fewest => Self::MultiplesOf(EVEN / 2),
            None => Self::Only([EVEN; 2]),
        }
    }
}

impl Network {
    /// The layers that another size might let run.
    fn misfits(&self) -> usize {
        let causes = self.layers.iter().filter_map(|layer| layer.tensor.as_ref().err());
        causes.filter(|stop| matches!(stop.cause, Refusal::Invalid(_) | Refusal::Conv(_))).count()
    }
}
