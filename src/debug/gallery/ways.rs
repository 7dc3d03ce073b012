//! The ways in which each exhibit's kernel can be wrong.

use std::collections::HashSet;
use std::sync::Arc;

use crate::diagnose::{
    Hypothesis, InputMap, Line, Mistake, Move, OtherFilters, Resize, Scaling, Tail, Vacated,
};
use crate::math::op::Coordinates;
use crate::math::tensor::{Index, Tensor};
use crate::model::scene::debugging::{Defect, Exhibit};

const MOST_WAYS: usize = 12;
/// ImageNet's mean and deviation of red, green and blue.
const NORMALISATION: [(f64, f64); 3] = [(0.485, 0.229), (0.456, 0.224), (0.406, 0.225)];

/// The likeliest first. Each is one mistake or a few together, or none for a defect that changes
/// no value.
pub(super) fn ways(exhibit: Exhibit, right: &Hypothesis) -> Vec<Vec<Mistake>> {
    let output = right.subject().output();
    match exhibit {
        Exhibit::Fault(fault) => {
            let mut all = Mistake::all(right.clone());
            all.extend(unlisted(right));
            all.retain(|mistake| mistake.fault() == fault && changes_anything(mistake));
            // Dropping every channel leaves nothing to look at.
            all.sort_by_key(|mistake| matches!(mistake, Mistake::Input(InputMap::WholeQuads(..4))));
            let mut said = HashSet::new();
            let distinct = all.into_iter().filter(|mistake| said.insert(mistake.to_string()));
            distinct.take(MOST_WAYS).map(|mistake| vec![mistake]).collect()
        }
        Exhibit::Defect(Defect::StepsIgnored) => {
            vec![vec![
                Mistake::StrideOne { y: true, x: true },
                Mistake::DilationOne { y: true, x: true },
            ]]
        }
        Exhibit::Defect(Defect::UnwrittenTail) => {
            vec![vec![Mistake::Unwritten(Tail::OfBatch(output.n * output.area() % 4))]]
        }
        Exhibit::Defect(Defect::ReadsPastEnd) => vec![vec![]],
    }
}

pub(super) fn with_mistakes(right: &Hypothesis, mistakes: &[Mistake]) -> Hypothesis {
    mistakes.iter().fold(right.clone(), |kernel, mistake| mistake.made_in(&kernel))
}

/// The variants of the half-pixel rule differ from it only at sizes that a stage does not have.
fn changes_anything(mistake: &Mistake) -> bool {
    use Coordinates::{HalfPixelSymmetric, PytorchHalfPixel};
    let Mistake::Resize(Resize { stretches: [y, _], .. }) = mistake else { return true };
    ![HalfPixelSymmetric, PytorchHalfPixel].contains(&y.coordinates)
}

/// Examples of the mistakes that a diagnosis fits to a dump.
fn unlisted(right: &Hypothesis) -> Vec<Mistake> {
    let Some(conv) = right.subject().conv() else { return Vec::new() };
    let (channels, maps) = (conv.input().c, conv.output().c);
    let lines = |count: usize, line: &dyn Fn(usize) -> (f64, f64)| {
        let lines = (0..count).map(line).map(|(factor, offset)| Line { factor, offset });
        Arc::new(Scaling::new(lines.collect()))
    };
    let normalised = |c: usize| {
        let (mean, deviation) = NORMALISATION[c % 3];
        (1.0 / deviation, -mean / deviation)
    };
    let given = conv.weights();
    let size = given.values().iter().fold(0.1_f32, |size, weight| size.max(weight.abs()));
    let noise = Tensor::random(given.shape(), 1);
    let other = |changes: &dyn Fn(Index) -> bool| {
        let weight = |at| given[at] + if changes(at) { size * noise[at].signum() } else { 0.0 };
        let weights = Tensor::from_fn(given.shape(), weight);
        Mistake::OtherFilters(Arc::new(OtherFilters::new(conv, weights)))
    };
    let mut all = vec![
        Mistake::Scaled(lines(maps, &|_| (2.0, 0.0))),
        Mistake::Scaled(lines(maps, &|_| (255.0 / 256.0, 0.0))),
        Mistake::Scaled(lines(maps, &|map| (0.5 + (map % 4) as f64 / 2.0, 0.25))),
        Mistake::InputScaled(lines(channels, &normalised)),
        Mistake::InputScaled(lines(channels, &|_| (2.0, -1.0))),
        Mistake::Moved(Move::Shift { down: 1, right: 1, vacated: Vacated::Unwritten }),
        other(&|at| at == Index::default()),
        other(&|at| at.n == 0),
    ];
    all.extend((maps > 1).then(|| Mistake::Moved(Move::Maps((0..maps).rev().collect()))));
    all
}
