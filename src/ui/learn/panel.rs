//! The lessons and their steps, and everything about the one in sight that can be changed.

use egui::{Button, Rect, Sense, TextureHandle, Ui, vec2};

use super::{Learn, Still};
use crate::display::theme;
use crate::kernel::Kernel;
use crate::lesson::{self, Diagram, Exercise, LESSONS, Place};
use crate::scene::{Changes, Kind, Layer, Setting, View, Workspace};
use crate::tensor::Shape;
use crate::ui::layer::gallery::Gallery;
use crate::ui::layer::{activation, geometry};
use crate::ui::shell::Action;
use crate::ui::{Session, icon, widgets};

const PICTURE: f32 = 76.0;

#[derive(Default)]
pub struct SettingPanel {
    gallery: Gallery,
    thumbnail: Option<(Still, TextureHandle)>,
}

impl Learn {
    pub(super) fn side_panel(&mut self, ui: &mut Ui, session: &mut Session) {
        ui.spacing_mut().item_spacing.y = 2.0;
        self.contents(ui, session);
        let (bookmark, precision) = (&session.view.lesson, session.scene.precision);
        let exercise = Exercise::new(Place::of(bookmark), bookmark, precision);
        let input = self.current(session).map(|worked| worked.example.input.shape());
        let mut setting = exercise.setting.clone();
        widgets::rule(ui);
        self.input_controls(ui, session, &mut setting, input);
        widgets::rule(ui);
        self.panel.layer_controls(ui, &session.view, &mut setting, exercise.diagram, input);
        ui.add_space(3.0);
        ui.horizontal(|ui| {
            let is_changed = session.view.lesson.changes != Changes::default();
            if ui.add_enabled(is_changed, Button::new("Reset")).on_hover_text("Go back to the lesson’s own settings").clicked() {
                session.view.lesson.changes = Changes::default();
            }
            let own = session.layer().filter(|(layer, _)| layer.kind.has_weights()).and_then(|(layer, input)| Some((layer.clone(), input?.c)));
            let take = ui.add_enabled(own.is_some(), Button::new("Use my layer")).on_hover_text("Teach with the layer that is selected in Explore");
            if let Some((layer, channels)) = own.filter(|_| take.clicked()) {
                let kernel = setting.layer.kernel.clone();
                (setting.layer, setting.channels) = (Layer { kernel, ..layer }, channels);
            }
            if ui.button("To Explore").on_hover_text("Put this layer in place of the selected one, to see its maps. It can be undone.").clicked() {
                match session.layer() {
                    Some((layer, _)) => *layer = setting.layer.clone(),
                    None => session.scene.set_layer(setting.layer.clone()),
                }
                session.view.workspace = Workspace::Explore;
            }
        });
        session.view.lesson.changes.record(&exercise.setting, &setting);
    }

    fn contents(&mut self, ui: &mut Ui, session: &mut Session) {
        let (here, mut chosen) = (Place::of(&session.view.lesson), None);
        let numbered = |lesson: usize| format!("{}. {}", lesson + 1, LESSONS[lesson].title);
        widgets::dropdown(ui, "Lesson", numbered(here.lesson), |ui| {
            for lesson in 0..LESSONS.len() {
                if ui.selectable_label(lesson == here.lesson, numbered(lesson)).clicked() {
                    chosen = Some(Place { lesson, step: 0 });
                }
            }
        });
        ui.scope(|ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            for place in here.siblings() {
                let entry =
                    Button::selectable(place == here, place.step().title.as_str()).right_text("");
                if ui
                    .add(entry.min_size(vec2(ui.available_width(), 0.0)))
                    .accessible_name(&place.step().title)
                    .clicked()
                {
                    chosen = Some(place);
                }
            }
        });
        if let Some(place) = chosen {
            session.view.lesson.quiz = false;
            self.player.open(&mut session.view.lesson, place);
        }
        if here.step().diagram == Diagram::Race && ui.button("Race again").clicked() {
            self.rematches += 1;
            self.player.play(&mut session.view.lesson, 0);
        }
    }

    fn input_controls(
        &mut self,
        ui: &mut Ui,
        session: &mut Session,
        setting: &mut Setting,
        input: Option<Shape>,
    ) {
        ui.horizontal_top(|ui| {
            self.panel.picture(ui, session, input);
            ui.vertical(|ui| {
                let (cut, worked) = (&mut session.view.lesson.cut, self.shown.as_ref());
                let name = |drawn| if drawn { "Drawing".into() } else { "Picture".into() };
                let is_switched = ui.horizontal(|ui| widgets::segmented(ui, &mut cut.drawn, &[false, true], name)).inner;
                // A first drawing starts from the digits in sight.
                if let Some((_, worked)) = worked.filter(|_| is_switched && cut.drawn && cut.drawing.is_empty() && !cut.exact) {
                    let digits = &worked.example.input;
                    digits.shape().indices().for_each(|at| cut.set_digit(at.c, at.y, at.x, digits[at] as u32));
                }
                if cut.drawn {
                    ui.horizontal(|ui| {
                        let ink = egui::DragValue::new(&mut self.pointer.ink).range(0..=9).speed(0.1).prefix("ink ");
                        ui.add(ink).accessible_name("Ink").on_hover_text("The digit that a click on the input writes");
                        if ui.button("Clear").clicked() {
                            cut.drawing = vec![Vec::new()];
                        }
                    });
                    widgets::note(ui, "Right button: erase");
                    return;
                }
                ui.checkbox(&mut cut.exact, "Exact values").on_hover_text("Otherwise the patch is stretched to the digits 0 to 9, and random weights are whole, so that sums can be done by hand");
                if session.input.status.live {
                    let symbol = if session.input.status.playing { icon::PAUSE } else { icon::PLAY };
                    if ui.button(format!("{symbol}  Source")).accessible_name("Play or pause the source").clicked() {
                        Action::PlayPause.perform(session);
                    }
                } else {
                    widgets::note(ui, "Drag on the picture to move the patch.");
                }
            });
        });
        geometry::linked(
            ui,
            "Patch",
            "The input’s height and width. It grows if the filter would not fit.",
            &mut setting.patch,
            &["y", "x"],
            [1..=12, 1..=64],
        );
        let tooltip = "One is the source’s brightness. Those that the source lacks are cut from further along it.";
        widgets::slider_row(ui, "Channels", tooltip, &mut setting.channels, [1..=16, 1..=512]);
    }
}

impl SettingPanel {
    /// The source, on which the patch is moved.
    fn picture(&mut self, ui: &mut Ui, session: &mut Session, input: Option<Shape>) {
        let (slot, response) =
            ui.allocate_exact_size(vec2(PICTURE + 16.0, PICTURE), Sense::click_and_drag());
        let response = response.accessible_name("Place of the patch");
        let Some(still) = session.input.frame().map(|frame| Still(frame, 0)) else { return };
        let kept = self.thumbnail.take().filter(|(of, _)| *of == still).map(|(_, texture)| texture);
        let longest = (slot.width() * ui.pixels_per_point()) as usize;
        let texture = kept.unwrap_or_else(|| {
            ui.ctx().load_texture(
                "source",
                lesson::thumbnail(&still.0, longest),
                Default::default(),
            )
        });
        let (source, cut) = (still.0.shape(), &mut session.view.lesson.cut);
        let size = vec2(source.w as f32, source.h as f32);
        let rect = Rect::from_center_size(
            slot.center(),
            (size * (slot.size() / size).min_elem()).max(vec2(8.0, 8.0)),
        );
        let tint = egui::Color32::WHITE.gamma_multiply(if cut.drawn { 0.25 } else { 1.0 });
        egui::Image::new(&texture).tint(tint).corner_radius(4).paint_at(ui, rect);
        self.thumbnail = Some((still, texture));
        if let Some(pointer) = response.interact_pointer_pos() {
            let share = (rect.clamp(pointer) - rect.min) / rect.size();
            (cut.centre, cut.drawn) = ([share.y, share.x], false);
        }
        if let Some(input) = input.filter(|_| !cut.drawn) {
            let [y, x] = lesson::corner(source, cut.centre, [input.h, input.w]);
            let patch = Rect::from_min_size(
                rect.min + rect.size() * vec2(x as f32, y as f32) / size,
                rect.size() * vec2(input.w as f32, input.h as f32) / size,
            );
            widgets::outline(ui.painter(), patch.intersect(rect), theme::DARK.input, 7.0);
        }
    }

    fn layer_controls(
        &mut self,
        ui: &mut Ui,
        view: &View,
        setting: &mut Setting,
        diagram: Diagram,
        input: Option<Shape>,
    ) {
        let Setting { layer, channels, .. } = setting;
        geometry::controls(ui, layer, input);
        self.gallery.controls(ui, layer, *channels, view);
        if layer.kind.has_maps() {
            widgets::slider_row(
                ui,
                "Maps",
                "Output channels: one for each filter",
                &mut layer.maps,
                [1..=16, 1..=512],
            );
        }
        if *channels > 1 {
            let title = |kind, groups: usize| {
                if kind == Kind::Depthwise { "Depthwise".into() } else { groups.to_string() }
            };
            widgets::row(
                ui,
                "Groups",
                "Each filter reads only the input channels of its own group",
                |ui| {
                    widgets::dropdown(ui, "Groups", title(layer.kind, layer.groups), |ui| {
                        let dense = if layer.kind == Kind::Transposed {
                            Kind::Transposed
                        } else {
                            Kind::Conv
                        };
                        let options = (1..=*channels)
                            .filter(|&groups| channels.is_multiple_of(groups))
                            .map(|groups| (dense, groups));
                        for (kind, groups) in
                            options.chain((dense == Kind::Conv).then_some((Kind::Depthwise, 1)))
                        {
                            if ui
                                .selectable_label(
                                    (kind, groups) == (layer.kind, layer.groups),
                                    title(kind, groups),
                                )
                                .clicked()
                            {
                                (layer.kind, layer.groups) = (kind, groups);
                            }
                        }
                    })
                },
            );
        }
        let mut bias = layer.bias_of(0);
        if widgets::slider_row(
            ui,
            "Bias",
            "Added to every sum",
            &mut bias,
            [-20.0..=20.0, -1e6..=1e6],
        ) {
            layer.bias = vec![bias];
        }
        activation::controls(ui, &mut layer.activation);
        if diagram != Diagram::Race {
            widgets::row(ui, "Kernel", "The GPU program that makes these numbers", |ui| {
                widgets::dropdown(ui, "Kernel", layer.kernel.to_string(), |ui| {
                    let fits = |kernel: &Kernel| {
                        matches!(kernel, Kernel::Described(_)) || !diagram.needs_a_classic_kernel()
                    };
                    for kernel in Kernel::built_in().filter(fits) {
                        let (name, summary) = (kernel.to_string(), kernel.summary().to_owned());
                        ui.selectable_value(&mut layer.kernel, kernel, name).on_hover_text(summary);
                    }
                })
            });
        }
    }
}
