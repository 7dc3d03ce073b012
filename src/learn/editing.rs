//! Numbers that the learner types, pastes or drags into a figure.

use std::sync::Arc;

use super::figure::Spot;
use super::worked::Worked;
use crate::math::tensor::{Index, Shape, Tensor};
use crate::model::scene::{Bookmark, Kind, Numbers, Weights};

impl Worked {
    /// Whether numbers can be put there. Questions are about the teacher's own.
    pub fn takes_numbers_at(&self, spot: Spot) -> bool {
        let is_given = match spot {
            Spot::Weight { map, column } => self.example.weight(map, column).is_some(),
            Spot::Bias(_) => true,
            _ => self.pixel_at(spot).is_some(),
        };
        is_given && self.tasks.is_empty()
    }

    /// One number takes the place of that at `spot`, and several that of its whole grid.
    pub fn put(&self, bookmark: &mut Bookmark, spot: Spot, numbers: Numbers) -> Result<(), String> {
        let numbers = Arc::unwrap_or_clone(numbers.0);
        match (spot, self.pixel_at(spot)) {
            _ if !self.tasks.is_empty() => {
                return Err("a step with questions keeps the teacher's numbers".into());
            }
            _ if !self.takes_numbers_at(spot) => {
                return Err("that is worked out: point at the input, a filter or a bias".into());
            }
            (_, Some(pixel)) => self.put_pixels(bookmark, pixel, numbers)?,
            (Spot::Weight { map, column }, _) => {
                self.put_weights(bookmark, map, column, numbers)?
            }
            (Spot::Bias(map), _) => {
                let mut bias = self.example.conv.bias().values().to_vec();
                match numbers.values() {
                    &[one] => bias[map] = one,
                    all if all.len() == bias.len() => bias = all.into(),
                    all => {
                        return Err(format!("{} biases do not fit {} maps", all.len(), bias.len()));
                    }
                }
                bookmark.changes.bias = Some(bias);
            }
            _ => {}
        }
        Ok(())
    }

    /// The pixel of the patch that a cell shows, or is a copy of.
    fn pixel_at(&self, spot: Spot) -> Option<Index> {
        let example = &self.example;
        let pixel = match spot {
            _ if self.place.step().diagram.takes_the_source() => None,
            Spot::Input { c, y, x } => example.source(c, y, x),
            Spot::Deep { layer: 0, y, x } => Some(Index::new(0, 0, y, x)),
            Spot::Patch { row, column } => example.term(example.at(0, row), column).source,
            _ => None,
        };
        pixel.filter(|&pixel| example.input.shape().contains(pixel))
    }

    fn put_pixels(
        &self,
        bookmark: &mut Bookmark,
        at: Index,
        numbers: Tensor,
    ) -> Result<(), String> {
        // The figure may lag behind what was typed last.
        let (shown, new) = (&self.example.input, numbers.shape());
        let latest = bookmark.cut.given.as_ref().filter(|it| it.0.shape() == shown.shape());
        let mut input = latest.map_or(shown, |latest| &*latest.0).clone();
        match numbers.values() {
            _ if new.n > 1 => {
                return Err("an input has channels, rows and columns, and no more".into());
            }
            &[one] => input[at] = one,
            plane if (new.c, new.h, new.w) == (1, shown.shape().h, shown.shape().w) => {
                input.plane_mut(0, at.c).copy_from_slice(plane);
            }
            _ => input = numbers,
        }
        if input.shape().c != shown.shape().c {
            bookmark.changes.channels = Some(input.shape().c);
        }
        (bookmark.cut.given, bookmark.cut.drawn) = (Some(Numbers::new(input)?), false);
        Ok(())
    }

    fn put_weights(
        &self,
        bookmark: &mut Bookmark,
        map: usize,
        column: usize,
        numbers: Tensor,
    ) -> Result<(), String> {
        let (conv, layer) = (&self.example.conv, &self.exercise.setting.layer);
        // The figure may show the layer with its groups spelled out, and the setting has them packed.
        let shape = layer.weights_shape(conv.input().c).map_err(|error| error.to_string())?;
        let (each, shown, new) = (shape.c * shape.area(), conv.weights(), numbers.shape());
        let groups = conv.input().c / shape.c;
        let group = |map: usize| map / (shape.n / groups);
        if column / each != group(map) {
            return Err(format!("filter {map} does not read that channel"));
        }
        let changes = &mut bookmark.changes;
        let mut weights = match &changes.weights {
            Some(Weights::Custom(latest)) if latest.shape() == shape => Tensor::clone(latest),
            _ => Tensor::from_fn(shape, |at| {
                shown[Index { c: (group(at.n) * shape.c + at.c) % shown.shape().c, ..at }]
            }),
        };
        match numbers.values() {
            &[one] => weights.values_mut()[map * each + column % each] = one,
            slice if new.count() == new.area() => {
                let resized = Shape { h: new.h, w: new.w, ..shape };
                weights = Tensor::clone(&Weights::Custom(weights.into()).fitted(resized, false));
                weights.plane_mut(map, column % each / shape.area()).copy_from_slice(slice);
                changes.size = Some([new.h, new.w]);
            }
            _ => {
                (changes.kind, changes.groups) = (Some(Kind::Conv), Some(1));
                (changes.maps, changes.channels) = (Some(new.n), Some(new.c));
                (changes.size, weights) = (Some([new.h, new.w]), numbers);
            }
        }
        changes.weights = Some(Weights::Custom(weights.into()));
        Ok(())
    }
}
