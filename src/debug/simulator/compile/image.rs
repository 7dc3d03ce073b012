//! Images, as arrays of texels with a subscript for each axis.

use naga::{BinaryOperator, Expression, Handle, ImageQuery, Scalar, TypeInner, VectorSize};

use super::pointer::Pointer;
use super::{Compiler, Image, InlinedCall, Lowered, Result, unsupported};
use crate::debug::simulator::code::{Register, Space, Subscript};
use crate::debug::simulator::operation::{AND, Operation, OperationKind, SELECT, Word, operation};
use crate::math::conv::PadMode;

const CLAMP: Operation = operation!(|at: i32, side: i32| at.min(side - 1).max(0));

impl<'a> Compiler<'a> {
    pub(super) fn image(&mut self, name: &str, image: Image) -> Lowered {
        let bytes = self.dispatch.buffer_bytes[image.buffer];
        let variable = self
            .variable(name, Space::Image, image.buffer, bytes, image.scalar.width.into())
            .variable;
        Lowered::Image { variable, image }
    }

    /// A pointer to the texel at `coordinate`, and its type in memory.
    pub(super) fn texel(
        &self,
        image: &Lowered,
        coordinate: &[Register],
    ) -> Result<(Pointer, TypeInner)> {
        let &Lowered::Image { variable, image: Image { size, scalar, .. } } = image else {
            return unsupported("an image that is bound to something else");
        };
        let mut texel = Pointer::to(variable, &self.code.variables[variable].name);
        texel.label += &format!("({})", vec!["{}"; coordinate.len()].join(", "));
        let mut stride = 4 * u32::from(scalar.width);
        for (&index, length) in coordinate.iter().zip(size) {
            texel.subscripts.push(Subscript { index, stride, length: length as u32 });
            stride *= length as u32;
        }
        Ok((texel, TypeInner::Vector { size: VectorSize::Quad, scalar }))
    }

    /// An array's layer is one more axis.
    pub(super) fn coordinate(
        &mut self,
        frame: &mut InlinedCall<'a>,
        coordinate: Handle<Expression>,
        layer: Option<Handle<Expression>>,
    ) -> Result<Vec<Register>> {
        let axes = [coordinate].into_iter().chain(layer).map(|it| self.data(frame, it));
        Ok(axes.collect::<Result<Vec<_>>>()?.concat())
    }

    /// An image has one level, so the level that an expression names is not looked at.
    pub(super) fn image_expression(
        &mut self,
        frame: &mut InlinedCall<'a>,
        expression: &Expression,
    ) -> Result<Vec<Register>> {
        match *expression {
            Expression::ImageLoad { image, coordinate, array_index, .. } => {
                let image = self.value(frame, image)?;
                let coordinate = self.coordinate(frame, coordinate, array_index)?;
                let (texel, ty) = self.texel(&image, &coordinate)?;
                self.load(&texel, &ty)
            }
            Expression::ImageQuery { image: handle, query } => {
                let (Lowered::Image { image, .. }, TypeInner::Image { dim, .. }) =
                    (self.value(frame, handle)?, self.type_of(frame, handle))
                else {
                    return unsupported("an image that is bound to something else");
                };
                let sides = match query {
                    ImageQuery::Size { .. } => &image.size[..=(*dim as usize).min(2)],
                    ImageQuery::NumLayers => &image.size[2..],
                    _ => &[1],
                };
                Ok(sides.iter().map(|&side| self.count(side)).collect())
            }
            Expression::ImageSample {
                image,
                sampler,
                gather,
                coordinate,
                offset,
                array_index,
                depth_ref: None,
                clamp_to_edge,
                ..
            } => {
                let (image, sampler) = (self.value(frame, image)?, self.value(frame, sampler)?);
                let (&Lowered::Image { image: Image { size, .. }, .. }, Lowered::Sampler(border)) =
                    (&image, sampler)
                else {
                    return unsupported("a sampler that is bound to something else");
                };
                let border = if clamp_to_edge { PadMode::Replicate } else { border };
                let (coordinate, size) =
                    (self.data(frame, coordinate)?, size.map(|side| self.count(side)));
                // A sampler takes the nearest layer, whatever its border.
                let layer = array_index.map(|layer| self.data(frame, layer)).transpose()?;
                let layer = layer.map(|layer| self.compute(CLAMP, &[layer[0], size[2]]));
                let size = &size[..coordinate.len()];
                let shift = self.float(if gather.is_some() { 0.5 } else { 0.0 });
                let nearest = operation!(
                    |at: f32, side: u32, shift: f32| (at * side as f32 - shift).floor() as i32
                );
                let add = Operation::binary(BinaryOperator::Add, Scalar::I32);
                let mut at = self.each(nearest, &[&coordinate, size, &[shift]]);
                if let Some(offset) = offset {
                    let offset = self.data(frame, offset)?;
                    at = self.each(add, &[&at, &offset]);
                }
                let Some(component) = gather else {
                    return self.sample(&image, (&at, layer), size, border);
                };
                let corners = [[0, 1], [1, 1], [1, 0], [0, 0]].into_iter().map(|corner| {
                    let corner = corner.map(|step| self.constant(step));
                    let at = self.each(add, &[&at, &corner]);
                    Ok(self.sample(&image, (&at, layer), size, border)?[component as usize])
                });
                corners.collect()
            }
            _ => unsupported("depth images"),
        }
    }

    fn sample(
        &mut self,
        image: &Lowered,
        (at, layer): (&[Register], Option<Register>),
        size: &[Register],
        border: PadMode,
    ) -> Result<Vec<Register>> {
        let wrap = match border {
            PadMode::Zeros | PadMode::Replicate => CLAMP,
            PadMode::Circular => operation!(|at: i32, side: i32| at.rem_euclid(side.max(1))),
            // A sampler's mirror repeats the texel at the edge.
            PadMode::Reflect => operation!(|at: i32, side: i32| {
                let at = at.rem_euclid(2 * side.max(1));
                at.min(2 * side - 1 - at)
            }),
        };
        let inside = self.each(wrap, &[at, size]);
        let (texel, ty) = self.texel(image, &[&inside[..], layer.as_slice()].concat())?;
        let value = self.load(&texel, &ty)?;
        if border != PadMode::Zeros {
            return Ok(value);
        }
        let is_inside =
            self.each(Operation::binary(BinaryOperator::Equal, Scalar::I32), &[at, &inside]);
        let (is_inside, zero) = (self.reduce(AND, is_inside), self.float(0.0));
        Ok(self.each(SELECT, &[&[is_inside], &value, &[zero]]))
    }
}
