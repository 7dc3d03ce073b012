//! The Kernel tab: open or start a kernel of your own, see each save run, check it, and look inside.

mod checking;
mod highlight;
mod inside;
mod lanes;
mod listing;
mod reads;
mod stepper;
mod timing;
mod workgroup;

use std::sync::Arc;

use checking::Checking;
use egui::{Frame, Margin, Panel, RichText, ScrollArea, Ui};
use inside::Inside;

use crate::app::session::Command;
use crate::compute::kernel::Kernel;
use crate::debug::check::Trial;
use crate::debug::trace::RunningLayer;
use crate::draw::display::{Screen, theme};
use crate::model::evaluation::ViewData;
use crate::ui::debug::keys;
use crate::ui::dialog::Purpose;
use crate::ui::explore::MapsView;
use crate::ui::shell::Action;
use crate::ui::{ViewContext, focus, icon, widgets};

pub(super) struct KernelTab {
    maps: MapsView,
    checking: Checking,
    inside: Inside,
    timing: timing::Timing,
}

impl KernelTab {
    pub(super) fn new(screen: &Screen) -> Self {
        Self {
            maps: MapsView::new(screen),
            checking: Checking::default(),
            inside: Inside::default(),
            timing: Default::default(),
        }
    }

    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let Some(named) = cx.layer().map(|(layer, _)| layer.kernel.clone()) else {
            ui.weak("Add a layer for a kernel to compute.");
            return;
        };
        let vetted = named.path().and_then(|path| cx.session.kernels().vetted(path)).cloned();
        let problem = vetted.as_ref().and_then(|vetted| vetted.problem.clone());
        let running = match named.path() {
            None => Some(named.clone()),
            Some(_) => vetted.as_ref().and_then(|vetted| vetted.good.clone()),
        };

        let margin = Margin { right: 14, top: 6, ..Margin::ZERO };
        let side = Panel::left("kernel").frame(Frame::new().inner_margin(margin)).resizable(false);
        let view_data = cx.session.view_data().cloned();
        // The shader takes the maps' place, and they move under the verdicts.
        let shader = view_data.as_ref().and_then(|view_data| {
            let (snapshot, at) = (&view_data.snapshot, cx.chosen(view_data));
            RunningLayer::new(&cx.screen.gpu, snapshot, view_data.selected, at)
        });
        side.exact_size((ui.available_width() * 0.34).clamp(320.0, 520.0)).show(ui, |ui| {
            if let Some(view_data) = view_data.as_ref().filter(|_| shader.is_some()) {
                let maps = Panel::bottom("maps").frame(Frame::NONE).resizable(false);
                maps.exact_size(ui.available_height() * 0.42)
                    .show(ui, |ui| self.show_maps(ui, cx, view_data));
            }
            ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
                about(ui, cx, &named, running.as_ref());
                if let Some(vetted) =
                    vetted.as_ref().filter(|_| problem.is_none() && cx.session.problem().is_none())
                {
                    last_save(ui, &vetted.trial);
                }
                widgets::rule(ui);
                // A check reads the files anew, so it needs no version that has worked.
                let is_allowed =
                    named.path().is_none_or(|path| cx.session.kernels().is_allowed(path));
                let current = running.as_ref().filter(|_| problem.is_none());
                ui.scope(|ui| self.checking.show(ui, cx, is_allowed.then_some(&named), current));
                widgets::rule(ui);
                self.timing.show(ui, cx, current);
                focus::scroll_into_view(ui);
            });
        });
        Frame::new().inner_margin(Margin { left: 14, top: 6, ..Margin::ZERO }).show(ui, |ui| {
            if let Some(problem) = &problem {
                error_panel(ui, problem, running.is_some());
            }
            match (shader, &view_data) {
                (Some(layer), _) => {
                    let of_the_trial = vetted
                        .iter()
                        .filter(|_| problem.is_none())
                        .flat_map(|it| &it.trial.symptoms);
                    let of_the_check = self.checking.symptoms(running.as_ref());
                    let symptoms: Vec<_> = of_the_trial.chain(of_the_check).cloned().collect();
                    self.inside.show(ui, cx, layer, &symptoms);
                }
                (None, Some(view_data)) => self.show_maps(ui, cx, view_data),
                (None, None) => {}
            }
        });
    }

    fn show_maps(&mut self, ui: &mut Ui, cx: &mut ViewContext, view_data: &Arc<ViewData>) {
        use Action::*;
        for action in [PreviousMap, NextMap, ZoomIn, ZoomOut, ZoomToFit, Pin] {
            if keys::is_pressed(cx, action) {
                action.perform(cx);
            }
        }
        self.maps.show(ui, cx, view_data);
    }
}

fn about(ui: &mut Ui, cx: &mut ViewContext, named: &Kernel, running: Option<&Kernel>) {
    let kernel = running.unwrap_or(named);
    ui.horizontal(|ui| {
        ui.label(RichText::new(kernel.to_string()).font(theme::strong(15.0)));
        if cx.session.kernels().is_busy() {
            widgets::note(ui, "trying it…");
        }
    });
    if !kernel.summary().is_empty() {
        ui.weak(kernel.summary());
    }
    match kernel {
        Kernel::Described(description) if named.path().is_some() => {
            let name = |path: &std::path::PathBuf| {
                path.file_name().unwrap_or_default().display().to_string()
            };
            let names = description.files().map(name).collect::<Vec<_>>().join(", ");
            let folder =
                named.path().and_then(|path| path.parent()).map(|it| it.display().to_string());
            let folder = folder.unwrap_or_default();
            widgets::note(ui, format!("Runs again on each save of: {names}"));
            ui.horizontal(|ui| {
                if widgets::icon_button(ui, icon::COPY, "Copy the kernel's folder").clicked() {
                    ui.ctx().copy_text(folder.clone());
                }
                ui.add(egui::Label::new(RichText::new(folder).small().weak()).truncate());
            });
        }
        Kernel::Described(_) | Kernel::File(_) => {}
        _ => drop(widgets::note(
            ui,
            "Your own kernel can be WGSL, GLSL or SPIR-V, with a short description beside it.",
        )),
    }
    ui.add_space(4.0);
    ui.horizontal(|ui| {
        let open =
            ui.button(format!("{} Open a kernel…", icon::OPEN)).accessible_name("Open a kernel…");
        if open.on_hover_text("A description (.toml), or a shader that has one beside it").clicked()
        {
            cx.ask_for_kernel();
        }
        let hint = "Write a working copy as plain WGSL, and open it";
        if Kernel::classics().any(|classic| classic == *named) {
            if ui.button("New kernel from this one…").on_hover_text(hint).clicked() {
                ask_for_a_copy(cx, named.clone());
            }
            return;
        }
        let menu = ui.menu_button("New kernel from…", |ui| {
            for classic in Kernel::classics() {
                if ui.button(classic.to_string()).on_hover_text(classic.summary()).clicked() {
                    ask_for_a_copy(cx, classic);
                }
            }
        });
        menu.response.on_hover_text(hint);
    });
}

fn last_save(ui: &mut Ui, Trial { symptoms, unsimulated }: &Trial) {
    widgets::rule(ui);
    widgets::heading(ui, "On this layer, fed a piece of noise").on_hover_text(
        "After each save the kernel is tried on a small piece of noise, and simulated",
    );
    if let Some(why) = unsimulated {
        ui.colored_label(ui.visuals().warn_fg_color, why);
    } else if symptoms.is_empty() {
        verdict(ui, true, "It matches the reference, with no race and no stray access.");
    }
    symptoms.iter().for_each(|symptom| verdict(ui, false, &symptom.text));
}

/// A sentence with a mark before it.
fn verdict(ui: &mut Ui, is_good: bool, text: &str) {
    let colours = theme::colours(ui.ctx());
    let (symbol, colour) =
        if is_good { (icon::CHECK, colours.good) } else { (icon::ALERT, colours.bad) };
    ui.horizontal_top(|ui| {
        ui.colored_label(colour, symbol);
        ui.add(egui::Label::new(text).wrap());
    });
}

fn error_panel(ui: &mut Ui, problem: &str, has_worked: bool) {
    let colours = theme::colours(ui.ctx());
    let frame = Frame::new().fill(colours.panel).corner_radius(6).inner_margin(10);
    frame.stroke((1.0, colours.line.lerp_to_gamma(colours.bad, 0.6))).show(ui, |ui| {
        ui.set_width(ui.available_width());
        let (headline, details) = problem.split_once('\n').unwrap_or((problem, ""));
        verdict(ui, false, &widgets::sentence(headline));
        if !details.is_empty() {
            ScrollArea::both().max_height(ui.available_height() * 0.4).show(ui, |ui| {
                ui.add(
                    egui::Label::new(RichText::new(details.trim_end()).monospace())
                        .extend()
                        .selectable(true),
                );
            });
        }
        widgets::note(
            ui,
            if has_worked {
                "The maps are from the last version that worked."
            } else {
                "auto stands in for it."
            },
        );
    });
    ui.add_space(6.0);
}

fn ask_for_a_copy(cx: &mut ViewContext, original: Kernel) {
    let name = format!("my-{original}.toml");
    let copy = |path| Command::CopyKernel(original, path);
    cx.ask_path("Save the new kernel", Purpose::Save(name), copy);
}
