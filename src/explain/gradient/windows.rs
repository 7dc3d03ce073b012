//! The gradients of convolutions, patches and pools.

use super::gather::{counting, table};
use super::phases::Phases;
use super::transposed::Arrangement;
use super::{Backward, Part};
use crate::compute::graph::NodeId;
use crate::math::conv::{AxisWindow, Conv, ConvError, Direction, Geometry, PadMode};
use crate::math::op::{Gather, GlueKind, Op, Pool, Route};
use crate::math::tensor::{Shape, Tensor};

/// Up to this many phases are interleaved by a convolution, which takes the sum and the gate too.
const FEW_PHASES: usize = 4;

impl Backward<'_> {
    pub(super) fn through_conv(
        &mut self,
        conv: &Conv,
        gradient: NodeId,
    ) -> Result<Part, ConvError> {
        match conv.geometry().direction() {
            Direction::Forward => self.through_padding(*conv.geometry(), |this, geometry| {
                this.spread(&conv.with_geometry(geometry), gradient)
            }),
            Direction::Transposed => self.collect(conv, gradient),
        }
    }

    /// Patches are a convolution with a filter for each tap of each channel.
    pub(super) fn through_patches(
        &mut self,
        geometry: Geometry,
        gradient: NodeId,
    ) -> Result<Part, ConvError> {
        let (h, w) = (geometry.y().size, geometry.x().size);
        let weights = Tensor::from_fn(Shape::new(geometry.patches().c, 1, h, w), |at| {
            f32::from(at.n % (h * w) == at.y * w + at.x)
        });
        self.through_conv(&Conv::new(geometry, weights, geometry.input().c)?, gradient)
    }

    pub(super) fn through_pool(
        &mut self,
        pool: Pool,
        geometry: Geometry,
        input: NodeId,
        gradient: NodeId,
    ) -> Result<Part, ConvError> {
        let channels = geometry.input().c;
        if pool == Pool::Average {
            let shape = Shape::new(channels, 1, geometry.y().size, geometry.x().size);
            let weights = Tensor::filled(shape, 1.0 / shape.area() as f32);
            return self.through_conv(&Conv::new(geometry, weights, channels)?, gradient);
        }
        let winners = self.nodes.push(Op::MaxTaps(geometry), vec![input]);
        self.through_padding(geometry, |this, geometry| {
            let windows = [geometry.y(), geometry.x()];
            let back = spreading(geometry.output(channels), windows, geometry.input())?;
            Ok(this.nodes.push(Op::Unpool(back), vec![gradient, winners]).into())
        })
    }

    /// `with_zeros` gives the gradient through a window whose padding is zeros. Any other padding is
    /// taken as part of a larger input, and then added to the pixels that it repeats.
    fn through_padding(
        &mut self,
        geometry: Geometry,
        with_zeros: impl FnOnce(&mut Self, Geometry) -> Result<Part, ConvError>,
    ) -> Result<Part, ConvError> {
        let (input, y, x, mode) =
            (geometry.input(), geometry.y(), geometry.x(), geometry.pad_mode());
        if mode == PadMode::Zeros {
            return with_zeros(self, geometry);
        }
        let wide = Shape { w: input.w + x.pad[0] + x.pad[1], ..input };
        let padded = Shape { h: input.h + y.pad[0] + y.pad[1], ..wide };
        let [bare_y, bare_x] = [y, x].map(|window| AxisWindow { pad: [0, 0], ..window });
        let part = with_zeros(self, Geometry::new(padded, bare_y, bare_x, PadMode::Zeros)?)?;
        let mut gradient = self.sum(vec![part], None);
        // One axis at a time, since a corner is repeated along both.
        for (from, to, [top, left]) in [(wide, padded, [y.pad[0], 0]), (input, wide, [0, x.pad[0]])]
        {
            let source =
                |at: usize, before: usize, len| mode.source(at as isize - before as isize, len);
            let tables = vec![
                counting(from.n * from.c, from.area()),
                table(to.h, |row| Some(source(row, top, from.h)? * from.w)),
                table(to.w, |column| source(column, left, from.w)),
            ];
            let route = Route { input: from.into(), tables };
            gradient = self.through_route(&route, &to.into(), gradient);
        }
        Ok(gradient.into())
    }

    /// Through a forward convolution whose padding is zeros.
    fn spread(&mut self, conv: &Conv, gradient: NodeId) -> Result<Part, ConvError> {
        let (input, output, groups) = (conv.input(), conv.output(), conv.groups());
        let (y, x) = (conv.geometry().y(), conv.geometry().x());
        let (rows, columns) =
            (Phases::new(y, input.h, output.h), Phases::new(x, input.w, output.w));
        let arrangement = Phases::arrangement(&rows, &columns);

        // The terms for each input value. Interleaving does not pay for a small depthwise filter.
        let (filters, strides) = (output.c / groups, y.stride * x.stride);
        let taps = arrangement.phases * rows.window.size * columns.window.size;
        let interleaving =
            if strides == 1 { 0 } else { 4 * arrangement.phases.min(FEW_PHASES).pow(2) };
        let is_quicker = taps * filters / strides + interleaving <= y.size * x.size * filters;
        let by_phases = Geometry::new(output, rows.window, columns.window, PadMode::Zeros);
        match by_phases {
            Ok(geometry) if is_quicker => {
                let phases = Conv::new(geometry, self.transposed.of(conv, arrangement), groups)?;
                self.interleaved(phases, gradient, [rows.interleaving, columns.interleaving], input)
            }
            _ => {
                let weights = self.transposed.of(conv, Arrangement::unchanged(conv));
                let conv = Conv::new(spreading(output, [y, x], input)?, weights, groups)?;
                Ok(Part { conv: Some(conv), input: gradient })
            }
        }
    }

    /// Through a transposed convolution.
    fn collect(&mut self, conv: &Conv, gradient: NodeId) -> Result<Part, ConvError> {
        let (input, output) = (conv.input(), conv.output());
        let reaching = |window: AxisWindow, inputs: usize, outputs: usize| {
            let end = (inputs - 1) * window.stride + window.span();
            AxisWindow {
                pad: [window.pad[0], end.saturating_sub(window.pad[0] + outputs)],
                ..window
            }
        };
        let y = reaching(conv.geometry().y(), input.h, output.h);
        let x = reaching(conv.geometry().x(), input.w, output.w);
        let weights = self.transposed.of(conv, Arrangement::unchanged(conv));
        let back = Conv::new(Geometry::new(output, y, x, PadMode::Zeros)?, weights, conv.groups())?;
        // Output padding can leave room for more windows than there were inputs.
        self.interleaved(back, gradient, [AxisWindow::plain(1); 2], input)
    }

    /// What `phases` makes of `gradient`, with its channels put between one another's pixels as
    /// `windows` say, and cut or filled to `shape`.
    fn interleaved(
        &mut self,
        phases: Conv,
        gradient: NodeId,
        windows @ [y, x]: [AxisWindow; 2],
        shape: Shape,
    ) -> Result<Part, ConvError> {
        let (from, count) = (phases.output(), y.size * x.size);
        if from == shape && windows == [AxisWindow::plain(1); 2] {
            return Ok(Part { conv: Some(phases), input: gradient });
        }
        let input = self.nodes.push(Op::Conv(phases), vec![gradient]);
        if count <= FEW_PHASES {
            let weights = Tensor::from_fn(Shape::new(shape.c, count, y.size, x.size), |at| {
                f32::from(at.c == at.y * x.size + at.x)
            });
            let conv = Conv::new(spreading(from, windows, shape)?, weights, shape.c)?;
            return Ok(Part { conv: Some(conv), input });
        }
        let along = |window: AxisWindow, len, phase_step: usize, step: usize| {
            table(len, |at| {
                let (place, phase) = ((at + window.pad[0]) / window.stride, at % window.stride);
                (phase < window.size).then_some(phase * phase_step + place * step)
            })
        };
        let tables = vec![
            counting(shape.n * shape.c, count * from.area()),
            along(y, shape.h, x.size * from.area(), from.w),
            along(x, shape.w, from.area(), 1),
        ];
        let gather = Gather::new(vec![Route { input: from.into(), tables }], 0.0, shape.into());
        Ok(self.nodes.push(GlueKind::Gather(gather), vec![input]).into())
    }
}

/// The transposed geometry from `from` whose output has the rows and columns of `to`. Of the
/// windows' padding, only that at the start counts.
fn spreading(from: Shape, [y, x]: [AxisWindow; 2], to: Shape) -> Result<Geometry, ConvError> {
    let fitted = |window: AxisWindow, from: usize, to: usize| {
        let (full, end) = ((from - 1) * window.stride + window.span(), window.pad[0] + to);
        let pad = [window.pad[0], full.saturating_sub(end)];
        (AxisWindow { pad, ..window }, end.saturating_sub(full))
    };
    let ((y, more_rows), (x, more_columns)) = (fitted(y, from.h, to.h), fitted(x, from.w, to.w));
    Geometry::transposed(from, y, x, [more_rows, more_columns])
}
