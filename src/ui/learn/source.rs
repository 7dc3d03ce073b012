//! Where a lesson's input comes from: a place on the picture, or a drawing.

use egui::{Rect, Sense, TextureHandle, Ui, Vec2, vec2};

use super::Still;
use crate::draw::display::theme;
use crate::learn::{self, Control, DiagramKind, Place, Worked};
use crate::model::scene::{Cut, Setting};
use crate::ui::layer::geometry;
use crate::ui::{ViewContext, focus, widgets};

/// As wide as the column of labels below it.
const PICTURE: f32 = 74.0;

pub(super) struct SourcePanel {
    /// The digit that drawing writes.
    pub ink: u32,
    thumbnail: Option<(Still, TextureHandle)>,
}

impl Default for SourcePanel {
    fn default() -> Self {
        Self { ink: 9, thumbnail: None }
    }
}

impl SourcePanel {
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        setting: &mut Setting,
        (diagram, shown): (DiagramKind, &[Control]),
        worked: Option<&Worked>,
    ) {
        let (place, typed) = (Place::of(&cx.view.lesson), &mut cx.view.lesson.cut.given);
        if typed.is_some() && !diagram.takes_the_source() {
            widgets::note(
                ui,
                "The input is written out. Click a number to type, or paste a matrix.",
            );
            let back = if place.input().is_some() {
                "Back to the lesson’s numbers"
            } else {
                "Back to the picture"
            };
            typed.take_if(|_| ui.button(back).clicked());
            return;
        }
        if place.input().is_some() {
            widgets::note(
                ui,
                "The input is the lesson’s. Click a number to type, or paste a matrix.",
            );
            return;
        }
        if shown.contains(&Control::Input) {
            ui.horizontal_top(|ui| {
                self.picture(ui, cx, worked);
                ui.vertical(|ui| self.origin(ui, &mut cx.view.lesson.cut, worked));
            });
            ui.add_space(3.0);
        }
        if shown.contains(&Control::Patch) {
            let tooltip = "The input’s height and width. It grows if the filter would not fit.";
            geometry::linked(
                ui,
                "Patch",
                tooltip,
                &mut setting.patch[usize::from(diagram.is_one_row)..],
                &["y", "x"],
                [1..=12, 1..=64],
            );
        }
        if !shown.contains(&Control::Channels) {
            return;
        }
        let tooltip = "One is the source’s brightness. \
                       Those that the source lacks are cut from further along it.";
        widgets::slider_row(ui, "Channels", tooltip, &mut setting.channels, [1..=16, 1..=512]);
    }

    fn origin(&mut self, ui: &mut Ui, cut: &mut Cut, worked: Option<&Worked>) {
        let name = |drawn| if drawn { "Drawing".into() } else { "Picture".into() };
        let switch =
            ui.horizontal(|ui| widgets::segmented(ui, &mut cut.drawn, &[false, true], name));
        // A first drawing starts from the digits in sight.
        let is_first = switch.inner && cut.drawn && cut.drawing.is_empty() && !cut.exact;
        if let Some(digits) = worked.filter(|_| is_first).map(|worked| &worked.example.input) {
            for at in digits.shape().indices() {
                cut.set_digit(at.c, at.y, at.x, digits[at] as u32);
            }
        }
        if cut.drawn {
            ui.horizontal(|ui| {
                let ink = egui::DragValue::new(&mut self.ink).range(0..=9).speed(0.1);
                let tooltip = "The digit that a click on the input writes";
                ui.add(ink.prefix("ink ")).accessible_name("Ink").on_hover_text(tooltip);
                if ui.button("Clear").clicked() {
                    cut.drawing = vec![Vec::new()];
                }
            });
            widgets::note(ui, "The right button erases.");
        } else {
            ui.checkbox(&mut cut.exact, "Exact values").on_hover_text(
                "Otherwise the patch is stretched to the digits 0 to 9, and random weights are \
                 whole, so that sums can be done by hand",
            );
            widgets::note(ui, "Drag to move the patch, or click a number to type.");
        }
    }

    /// The source, on which the patch is moved.
    fn picture(&mut self, ui: &mut Ui, cx: &mut ViewContext, worked: Option<&Worked>) {
        let (slot, response) =
            ui.allocate_exact_size(Vec2::splat(PICTURE), Sense::click_and_drag());
        let response = response.accessible_name("Place of the patch");
        let Some(still) = cx.session.input().frame().map(|frame| Still(frame, 0)) else { return };
        self.thumbnail.take_if(|(made_of, _)| *made_of != still);
        let (_, texture) = self.thumbnail.get_or_insert_with(|| {
            let image =
                learn::thumbnail(&still.0, (2.0 * PICTURE * ui.pixels_per_point()) as usize);
            (still.clone(), ui.ctx().load_texture("source", image, Default::default()))
        });
        let (source, cut) = (still.0.shape(), &mut cx.view.lesson.cut);
        let size = vec2(source.w as f32, source.h as f32);
        let fitted = (size * (slot.size() / size).min_elem()).max(Vec2::splat(8.0));
        let rect = Rect::from_center_size(slot.center(), fitted);
        let tint = egui::Color32::WHITE.gamma_multiply(if cut.drawn { 0.25 } else { 1.0 });
        egui::Image::new(&*texture).tint(tint).corner_radius(4).paint_at(ui, rect);

        if let Some(pointer) = response.interact_pointer_pos() {
            let share = (rect.clamp(pointer) - rect.min) / rect.size();
            (cut.centre, cut.drawn) = ([share.y, share.x], false);
        }
        if let Some(by) = focus::arrows(&response) {
            let moved =
                |axis: usize, len: f32| (cut.centre[axis] + by[axis] as f32 / len).clamp(0.0, 1.0);
            (cut.centre, cut.drawn) = ([moved(0, size.y), moved(1, size.x)], false);
        }
        if let Some(input) =
            worked.filter(|_| !cut.drawn).map(|worked| worked.example.input.shape())
        {
            let [y, x] = learn::corner(source, cut.centre, [input.h, input.w]);
            let patch = Rect::from_min_size(
                rect.min + rect.size() * vec2(x as f32, y as f32) / size,
                rect.size() * vec2(input.w as f32, input.h as f32) / size,
            );
            widgets::outline(ui.painter(), patch.intersect(rect), theme::DARK.input, 7.0);
        }
    }
}
