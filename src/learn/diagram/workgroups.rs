//! Which outputs one invocation makes, and which its workgroup does.

use std::collections::BTreeSet;

use egui::{pos2, vec2};

use super::kind::{Diagram, DiagramKind, Prepared, Setup, classic};
use super::parts::{emphasis, plural};
use crate::compute::kernel::Role;
use crate::debug::simulator::Simulation;
use crate::learn::board::{Board, VisibleRange};
use crate::learn::control::Control;
use crate::learn::example::Example;
use crate::learn::figure::{Cell, Emphasis, Spot};
use crate::learn::stage::Stage;
use crate::math::op::Op;
use crate::math::tensor::{Index, Shape};

type Id = [usize; 3];

pub(super) const WORKGROUPS: DiagramKind = DiagramKind {
    hides: &[Control::Weights, Control::Bias, Control::Activation],
    needs_a_classic_kernel: true,
    usual: |setting| {
        (setting.patch, setting.layer.maps, setting.layer.kernel) =
            ([8, 14], 8, classic("packed-conv"));
    },
    ..DiagramKind::new("workgroups", "packed-conv", Writers::prepare)
};

struct Writers {
    workgroup: Id,
    /// The corner of the output that is in sight, and the invocation that writes each element.
    shape: Shape,
    ids: Vec<Id>,
    /// The invocation of each beat: the first few, and then the first of each later workgroup.
    tour: Vec<Id>,
    listing: &'static str,
}

impl Writers {
    fn prepare(setup: &mut Setup) -> Prepared {
        let example = setup.example;
        let pass = setup.classic_kernel()?.passes.last().expect("a kernel has a pass");
        let listing = match setup.kernel().to_string().as_str() {
            "packed-conv" => "packed-conv",
            "depthwise" => "depthwise",
            "im2col-rows" | "im2col-tiled" => "product-pass",
            _ => "implicit-gemm",
        };
        let (op, out) = (Op::Conv(example.conv.clone()), example.out());
        let shape = Shape::new(1, out.c.min(8), out.h.min(12), out.w.min(20));
        let target = &setup.bench.engine.gpu().target;
        let simulation = Simulation::new(setup.kernel(), &op, setup.bench.precision, target)?;
        let found = simulation.writers(Role::Output)?.expect("a convolution has an output");
        let id = |at| found.of(at).expect("a classic kernel writes every output").global;
        let ids = shape.indices().map(id).collect();
        let workgroup = pass.fixed_workgroup().expect("a classic kernel's is fixed");
        let mut writers = Self { workgroup, shape, ids, tour: Vec::new(), listing };
        let slowest_first = |[x, y, z]: Id| [z, y, x];
        let ordered: BTreeSet<_> = writers
            .ids
            .iter()
            .map(|&id| (slowest_first(writers.group(id)), slowest_first(id)))
            .collect();
        let mut seen = BTreeSet::new();
        let stops =
            ordered.into_iter().enumerate().filter(|&(i, (group, _))| seen.insert(group) || i < 4);
        writers.tour = stops.map(|(_, (_, id))| slowest_first(id)).collect();
        Ok(Box::new(writers))
    }

    fn group(&self, id: Id) -> Id {
        std::array::from_fn(|axis| id[axis] / self.workgroup[axis])
    }

    /// Between the workgroups of one map, since a projector may not tell two greys apart.
    fn draw_borders(&self, stage: &mut Stage, board: &Board, c: usize) {
        let group = |y, x| {
            let at = Index::new(0, c, y, x);
            self.shape.contains(at).then(|| self.group(self.ids[self.shape.offset(at)]))
        };
        for (y, x, rect) in board.cells() {
            let sides =
                [(group(y, x + 1), rect.right_top()), (group(y + 1, x), rect.left_bottom())];
            for (neighbour, start) in sides {
                if neighbour.is_some() && neighbour != group(y, x) {
                    stage.line([start, rect.right_bottom()], 2.0, stage.colours.text);
                }
            }
        }
    }
}

impl Diagram for Writers {
    fn beats(&self, _: &Example) -> usize {
        self.tour.len()
    }

    fn draw(&self, stage: &mut Stage, example: &Example) {
        stage.listing = Some(self.listing);
        let (colours, shape, out) = (stage.colours, self.shape, example.out());
        let id = match stage.pointer {
            Some(Spot::Output(at)) if shape.contains(at) => self.ids[shape.offset(at)],
            _ => self.tour[stage.moment.beat],
        };
        let axis = |shown: usize, len| VisibleRange { len, ..VisibleRange::whole(shown) };
        let map =
            Board::new(axis(shape.h, out.h), axis(shape.w, out.w)).within(vec2(204.0, 136.0), 30.0);
        let step = map.rect().size().max(vec2(110.0, 0.0)) + vec2(20.0, 36.0);
        for c in 0..shape.c {
            let board = map.centred(pos2(0.0, 0.0) + step * vec2((c % 4) as f32, (c / 4) as f32));
            stage.claim(board.rect().expand(3.0));
            for (y, x, rect) in board.cells() {
                let at = Index::new(0, c, y, x);
                let (writer, is_told) = (self.ids[shape.offset(at)], !stage.is_asking);
                let is_lit = self.group(writer) == self.group(id) && is_told;
                // Flat colours, and no numbers: they are not what this is about.
                let is_odd = self.group(writer).iter().sum::<usize>() % 2 == 1 && is_told;
                let others = stage.tint(colours.weak, if is_odd { 0.6 } else { 0.4 });
                let fill = if is_lit { stage.tint(colours.output, 0.85) } else { others };
                stage.fill(rect.shrink(0.7), 1.5, fill);
                if writer == id {
                    stage.fill(
                        rect.shrink(0.5 * rect.width() * (1.0 - stage.moment.moved())),
                        1.5,
                        colours.text,
                    );
                }
                let emphasis = emphasis(is_lit, writer == id, Emphasis::Dim);
                stage.cells.push(Cell {
                    rect,
                    spot: Spot::Output(at),
                    value: Some(example.output[at]),
                    emphasis,
                });
            }
            if !stage.is_asking {
                self.draw_borders(stage, &board, c);
            }
            stage.label_within(
                board.rect().center_top() - vec2(0.0, 13.0),
                15.0,
                step.x - 8.0,
                &format!("<o:map {c}>  <w:quad {}, lane {}>", c / 4, c % 4),
            );
        }
        let part = if shape.c < out.c { format!("{} of ", shape.c) } else { String::new() };
        let note = format!(
            "<b:{}><w:, {part}{}, {}.  >  <o:■ one workgroup>  <b:■ one of its invocations>  <w:■ the other workgroups>",
            stage.facts.text("kernel").unwrap_or_default(),
            plural(out.c, "map"),
            map.size()
        );
        stage.label_within(
            stage.bounds.center_bottom() + vec2(0.0, 12.0),
            15.0,
            stage.bounds.width().max(700.0),
            &note,
        );

        let words = |[x, y, z]: Id| format!("({x}, {y}, {z})");
        let count = |is_counted: &dyn Fn(Id) -> bool| {
            self.ids.iter().filter(|&&writer| is_counted(writer)).count()
        };
        let (own, shared) =
            (count(&|writer| writer == id), count(&|writer| self.group(writer) == self.group(id)));
        stage.fact("id", words(id));
        stage.fact("workgroup", words(self.workgroup));
        stage.fact("invocations", self.workgroup.iter().product::<usize>());
        ["id_x", "id_y", "id_z"]
            .into_iter()
            .zip(id)
            .for_each(|(name, index)| stage.fact(name, index));
        let in_sight = if shape == out { "" } else { " in sight" };
        stage.ask(
            format!(
                "Each invocation makes what the marked one does. How many <o:outputs>{in_sight} \
                 does its workgroup of {} make?",
                words(self.workgroup)
            ),
            shared as f32,
        );
        stage.answer(format!(
            "Invocation <b:{}> makes <o:{}>{in_sight}, and its workgroup <b:{}> makes <o:{shared}>",
            words(id),
            plural(own, "output"),
            words(self.group(id))
        ));
    }
}
