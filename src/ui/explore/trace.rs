//! The pinned pixel's value over the last frames of a live source.

use std::collections::VecDeque;

use egui::{Align2, Sense, Ui, remap, vec2};

use crate::draw::display::{number, theme};
use crate::math::tensor::Frame;
use crate::model::evaluation::ViewData;
use crate::model::scene::LayerId;
use crate::ui::{ViewContext, widgets};

const LENGTH: usize = 240;

#[derive(Default)]
pub(super) struct Trace {
    /// The layer, map and pixel that `values` are of.
    pinned: Option<(LayerId, usize, [usize; 2])>,
    last_frame: Option<Frame>,
    values: VecDeque<f32>,
}

impl Trace {
    pub(super) fn show(&mut self, ui: &mut Ui, cx: &ViewContext, view_data: &ViewData) {
        let (focus, frame) = (&view_data.request.focus, &view_data.request.frame);
        let pinned = focus
            .pin
            .filter(|_| cx.session.input().status.live)
            .map(|pin| (focus.layer, focus.map, pin));
        if pinned != self.pinned {
            *self = Self { pinned, ..Self::default() };
        }
        let Some(value) = pinned.and(view_data.pinned) else { return };
        // An edit while paused changes the present value, and adds none.
        if self.last_frame.replace(frame.clone()).is_some_and(|last| last.is(frame)) {
            self.values.pop_back();
        }
        self.values.push_back(value);
        self.values.drain(..self.values.len().saturating_sub(LENGTH));

        let frames = match self.values.len() {
            1 => "1 frame".into(),
            count => format!("{count} frames"),
        };
        ui.horizontal(|ui| {
            widgets::heading(ui, "Pinned pixel");
            widgets::trailing(ui, |ui| widgets::note(ui, frames));
        });
        let (plot, _) = ui.allocate_exact_size(vec2(ui.available_width(), 56.0), Sense::hover());
        let (painter, colours) = (ui.painter(), theme::colours(ui.ctx()));
        painter.rect_filled(plot, 4, colours.panel);
        let finite =
            || self.values.iter().copied().enumerate().filter(|(_, value)| value.is_finite());
        let (low, high) = finite().fold((f32::MAX, f32::MIN), |(low, high), (_, value)| {
            (low.min(value), high.max(value))
        });
        let line = plot.shrink(4.0).with_min_x(plot.left() + 58.0);
        let point = |(i, value): (usize, f32)| {
            let height = if low < high { remap(value, low..=high, 1.0..=0.0) } else { 0.5 };
            line.lerp_inside([i as f32 / (self.values.len().max(LENGTH / 8) - 1) as f32, height])
        };
        painter.line(finite().map(point).collect(), (1.5, colours.output));
        let Some(latest) = finite().next_back() else { return };
        painter.circle_filled(point(latest), 2.5, colours.output);
        let [bottom, top] = number::ends([low, high], 3);
        let ends = if low < high {
            vec![(Align2::LEFT_TOP, top), (Align2::LEFT_BOTTOM, bottom)]
        } else {
            vec![(Align2::LEFT_CENTER, bottom)]
        };
        for (align, end) in ends {
            let at = align.pos_in_rect(&plot.shrink(4.0));
            painter.text(at, align, end, theme::regular(10.5), colours.weak);
        }
    }
}
