//! Pooling, and what becomes of an output when its input moves.

use egui::{Vec2, vec2};

use super::kind::{Diagram, DiagramKind, Prepared, Setup, WITH_STRIDE};
use super::parts::{self, emphasis, plural};
use super::planes::{Plane, plain};
use crate::compute::kernel::Kernel;
use crate::learn::board::{BoardRow, CELL};
use crate::learn::control::Control;
use crate::learn::example::{Example, Focus};
use crate::learn::figure::{Emphasis, Spot};
use crate::learn::stage::{Look, Stage, factor, short};
use crate::math::op::{Op, Pool};
use crate::math::tensor::{Index, Tensor};

pub(super) const MAX_POOL: DiagramKind = DiagramKind {
    usual: |setting| {
        (setting.patch, setting.layer.size, setting.layer.stride) = ([6, 8], [2, 2], [2, 2])
    },
    fixes: WITH_STRIDE,
    hides: &[Control::Weights],
    ..DiagramKind::new("max-pool", "pool", |setup| Pooling::prepare(setup, Pool::Max))
};

pub(super) const AVERAGE_POOL: DiagramKind = DiagramKind {
    name: "average-pool",
    prepare: |setup| Pooling::prepare(setup, Pool::Average),
    ..MAX_POOL
};

struct Pooling {
    pool: Pool,
    pooled: Plane,
}

impl Pooling {
    fn prepare(setup: &mut Setup, pool: Pool) -> Prepared {
        let op = Op::Pool(pool, *setup.example.geometry());
        let pooled = setup.bench.read(op, &Kernel::Auto, &setup.example.input)?;
        Ok(Box::new(Self { pool, pooled: Plane::of("pooled", &pooled) }))
    }
}

impl Diagram for Pooling {
    /// A beat for each output.
    fn beats(&self, example: &Example) -> usize {
        example.rows()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, own) =
            (stage.colours, stage.moment, example.at(0, stage.moment.beat));
        let pointed = self.pooled.pointed(stage).map(|[y, x]| Spot::Output(Index::new(0, 0, y, x)));
        let at = example.follow(Focus::on(own), pointed.or(stage.pointer)).at;
        let values = Vec::from_iter((0..example.taps()).map(|tap| example.term(at, tap).value));
        let (result, is_max) = (self.pooled.values.at(at.y, at.x), self.pool == Pool::Max);
        let winner =
            values.iter().position(|&value| value == result && is_max && !moment.is_pending());
        let focus = Focus { column: winner, ..Focus::on(at) };

        let mut board_row = BoardRow::default();
        let input = board_row.place(example.input_board(own, 12).within(vec2(360.0, 280.0), 42.0));
        board_row.skip(50.0);
        let patch = board_row.place(example.filter_board(0, 5).within(Vec2::splat(150.0), 42.0));
        let onto = board_row.skip(100.0);
        let output = self.pooled.board([own.y, own.x], 8, vec2(260.0, 260.0));
        let output = board_row.place(output.within(Vec2::splat(260.0), 42.0));
        let window = parts::window(stage, example, &input, example.at(0, moment.previous()), at);
        stage.beam(window, Some(patch.rect()), colours.input);
        parts::input(stage, example, &input, 0, focus, true);
        stage.outline(window, 2.6, colours.input);
        for (ky, kx, rect) in patch.cells() {
            let column = example.column(0, ky, kx);
            stage.cell(rect, parts::patch(stage, example, example.row(at), column, focus));
        }
        let is_pointing = stage.pointer.is_some();
        self.pooled.draw(stage, &output, colours.output, |[y, x]| {
            let is_here = (y, x) == (at.y, at.x);
            let is_made = moment.has_done(y * example.out().w + x) || (is_here && is_pointing);
            (is_made, emphasis(false, is_here, Emphasis::Plain))
        });
        stage.frame(&input, "<i:input>");
        stage.title(patch.rect(), "<i:window>", &patch.size());
        stage.frame(&output, "<o:output>");
        stage.leads_to(onto - vec2(12.0, 0.0), if is_max { "largest" } else { "mean" });
        let target = output.cell(at.y, at.x);
        let from =
            winner.and_then(|tap| patch.cell(tap / patch.columns.len, tap % patch.columns.len));
        stage.pending(target);
        stage.fly(
            from.or(Some(patch.rect())),
            target,
            self.pooled.look(colours.output, [at.y, at.x]),
        );

        parts::tell_focus(stage, example, Focus::on(at));
        stage.result("out", short(result));
        stage.fact("takes_the_largest", is_max);
        let spell = if is_max { short } else { factor };
        let mut listed =
            Vec::from_iter(values.iter().take(12).map(|&it| format!("<i:{}>", spell(it))));
        listed.extend((values.len() > 12).then(|| "…".into()));
        stage.ask(format!("What is the <o:output> at row {}, column {}?", at.y, at.x), result);
        stage.prompt.take_if(|_| patch.size().starts_with("part"));
        stage.answer(match is_max {
            true => format!("max({}) = <o:{}>", listed.join(", "), short(result)),
            false => format!("({}) / {} = <o:{}>", listed.join(" + "), values.len(), short(result)),
        });
    }
}

pub(super) const SHIFT: DiagramKind = DiagramKind {
    usual: |setting| setting.patch = [5, 11],
    fixes: WITH_STRIDE,
    ..DiagramKind::new("shift", "shift", |setup| Shift::prepare(setup, None))
};
pub(super) const SHIFT_POOL: DiagramKind = DiagramKind {
    name: "shift-pool",
    usual: |setting| {
        (setting.patch, setting.layer.size, setting.layer.stride) = ([4, 12], [2, 2], [2, 2])
    },
    prepare: |setup| Shift::prepare(setup, Some(Pool::Max)),
    listing: "shift",
    ..MAX_POOL
};

struct Shift {
    pools: bool,
    before: Plane,
    /// The input moved right by 1, 2, … pixels, and its output.
    shifts: Vec<(Plane, Plane)>,
}

impl Shift {
    fn prepare(setup: &mut Setup, pool: Option<Pool>) -> Prepared {
        let (example, geometry) = (setup.example, *setup.example.geometry());
        let mut layer = |name, input: &Tensor| match pool {
            Some(pool) => Ok(Plane::of(
                name,
                &setup.bench.read(Op::Pool(pool, geometry), &Kernel::Auto, input)?,
            )),
            None => {
                Example::run(&mut setup.bench, example.conv.clone(), &Kernel::Auto, input.clone())
                    .map(|run| Plane::of(name, &run.output))
            }
        };
        let (before, mut shifts) = (layer("before", &example.input)?, Vec::new());
        for shift in 1..=(2 * geometry.x().stride).clamp(3, 8) {
            let from = |at: Index| Some(example.input[Index { x: at.x.checked_sub(shift)?, ..at }]);
            let moved = Tensor::from_fn(example.input.shape(), |at| from(at).unwrap_or(0.0));
            shifts.push((Plane::of("moved", &moved), layer("after", &moved)?));
        }
        Ok(Box::new(Self { pools: pool.is_some(), before, shifts }))
    }
}

impl Diagram for Shift {
    /// A beat for each distance.
    fn beats(&self, _: &Example) -> usize {
        self.shifts.len()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        let (colours, moment, stride) =
            (stage.colours, stage.moment, example.geometry().x().stride);
        let (shift, (moved, after)) = (moment.beat + 1, &self.shifts[moment.beat]);
        let steps = shift.is_multiple_of(stride).then_some(shift / stride);
        let mut board_row = BoardRow::default();
        let inputs = board_row.place(moved.board([0, 0], 14, vec2(420.0, 150.0)));
        let onto = board_row.skip(90.0);
        let outputs = after.board([0, 0], 14, vec2(380.0, 150.0));
        let outputs = board_row.place(outputs.within(vec2(380.0, 150.0), inputs.cell.x.min(CELL)));
        let apart = vec2(0.0, inputs.rect().height() / 2.0 + 20.0);
        let [inputs, outputs] =
            [inputs, outputs].map(|it| [-apart, apart].map(|by| it.at(it.corner + by)));

        stage.grid(&inputs[0], |y, x| {
            let look = Look::new(
                colours.input,
                example.input[Index::new(0, 0, y, x)],
                example.peaks.input,
            );
            look.of(Spot::Input { c: 0, y: y as isize, x: x as isize })
        });
        moved.draw(stage, &inputs[1], colours.input, |[_, x]| {
            (true, if x < shift { Emphasis::Dim } else { Emphasis::Plain })
        });
        self.before.draw(stage, &outputs[0], colours.output, plain);
        after.draw(stage, &outputs[1], colours.output, |_| (!moment.is_pending(), Emphasis::Plain));
        let (height, width) = (after.values.height, after.values.width);
        let kept = steps.map_or(0, |steps| width.saturating_sub(steps));
        let columns = moved.values.width;
        let frames = [
            (&inputs[0], 0..columns.saturating_sub(shift), colours.input),
            (&inputs[1], shift..columns, colours.input),
            (&outputs[0], 0..kept, colours.text),
            (&outputs[1], width - kept..width, colours.text),
        ];
        for (board, columns, hue) in frames {
            let frame = board.span(0..board.rows.len, columns).map(|rect| rect.expand(1.5));
            stage.outline(frame.filter(|_| hue == colours.input || !moment.is_pending()), 2.6, hue);
        }
        stage.name(inputs[0].rect(), &format!("<i:input>  <w:{}>", inputs[0].size()));
        stage.name(inputs[1].rect(), &format!("<i:moved right by {shift}>"));
        stage.name(outputs[0].rect(), &format!("<o:output>  <w:{}>", outputs[0].size()));
        stage.name(outputs[1].rect(), "<o:its output>");
        for by in [-apart, apart] {
            stage.leads_to(onto + by, if self.pools { "pool" } else { "filter" });
        }

        let places = (0..height).flat_map(|y| (0..width).map(move |x| (y, x)));
        let same =
            places.filter(|&(y, x)| after.values.at(y, x) == self.before.values.at(y, x)).count();
        stage.fact("shift", shift);
        stage.fact("pools", self.pools);
        stage.answer(match steps {
            Some(steps) if kept > 0 => format!(
                "The <i:input> moved by {shift}, and the framed <o:outputs> moved by <b:{steps}>, unchanged."
            ),
            Some(_) => "Everything has moved out of the <o:output>.".into(),
            None => format!(
                "{shift} is no multiple of the stride, so the windows cover new patches. <w:{} of {} kept their value.>",
                same,
                plural(height * width, "output")
            ),
        });
    }
}
