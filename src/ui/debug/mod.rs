//! Debug: the layer's controls, beside one tab for each way of looking into its kernel.

mod comparison;
mod diagnosing;
mod diagnosis;
mod fields;
mod gallery;
mod kernel;
mod keys;
mod layer_dump;
mod memory;
mod profiles;
mod same;
mod tiles;
mod verdict;

use diagnosis::DiagnoseTab;
use egui::{CentralPanel, Frame, Margin, Ui};
use gallery::GalleryTab;
use kernel::KernelTab;
use layer_dump::LayerDumpView;
use memory::MemoryTab;
use strum::VariantArray;

use super::network::short_name;
use super::side::Side;
use super::{ViewContext, widgets};
use crate::app::session::Command;
use crate::draw::display::{Screen, theme};
use crate::model::evaluation::ViewData;
use crate::model::scene::debugging::Tab;
use crate::ui::export::FigureStart;

pub(super) struct Debugger {
    side: Side,
    kernel: KernelTab,
    memory: MemoryTab,
    diagnose: DiagnoseTab,
    layer_dump: LayerDumpView,
    gallery: GalleryTab,
}

impl Debugger {
    pub(super) fn new(screen: &Screen) -> Self {
        Self {
            side: Side::default(),
            memory: MemoryTab::new(screen),
            diagnose: DiagnoseTab::new(screen),
            layer_dump: LayerDumpView::new(screen),
            kernel: KernelTab::new(screen),
            gallery: GalleryTab::new(screen),
        }
    }

    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        if !cx.view.lesson.large_type {
            self.side.show(ui, cx);
        }
        let frame = Frame::new().fill(theme::colours(ui.ctx()).canvas);
        CentralPanel::default().frame(frame.inner_margin(Margin::symmetric(12, 10))).show(
            ui,
            |ui| {
                if !ui.visuals().dark_mode {
                    stand_out(ui.visuals_mut());
                }
                let tab = &mut cx.view.debug.tab;
                ui.horizontal(|ui| {
                    widgets::segmented(ui, tab, Tab::VARIANTS, |tab| tab.to_string());
                    ui.add_space(6.0);
                    ui.add(egui::Label::new(egui::RichText::new(purpose(*tab)).weak()).truncate());
                });
                let view_data = cx.session.view_data().cloned();
                ui.add_space(2.0);
                let start = FigureStart::here(ui);
                match (cx.view.debug.tab, view_data) {
                    (Tab::Diagnose, Some(view_data))
                        if let Some(finding) = layer_dump::finding(cx, &view_data) =>
                    {
                        self.layer_dump.show(ui, cx, &view_data, finding);
                    }
                    (_, Some(view_data)) if !slides_a_window(&view_data) => {
                        offer_a_convolution(ui, cx, &view_data);
                    }
                    (Tab::Memory, Some(view_data)) => {
                        let dump = self.diagnose.loaded(cx, &view_data);
                        self.memory.show(ui, cx, &view_data, dump.as_ref());
                    }
                    (Tab::Diagnose, Some(view_data)) => self.diagnose.show(ui, cx, &view_data),
                    (Tab::Gallery, Some(view_data)) => self.gallery.show(ui, cx, &view_data),
                    (Tab::Kernel, _) => self.kernel.show(ui, cx),
                    (_, None) if cx.session.live().is_busy() => {
                        drop(ui.weak("Computing the layer…"))
                    }
                    (_, None) => {
                        drop(ui.weak("There is nothing to look into until the layer has run."))
                    }
                }
                cx.offer_figure("Whole view", start);
            },
        );
    }
}

fn purpose(tab: Tab) -> &'static str {
    match tab {
        Tab::Memory => "GPU memory is one long row of numbers. Point at one to see what it is.",
        Tab::Diagnose => "Your kernel gives wrong numbers? Have the bug named from its output.",
        Tab::Gallery => "Switch on a well-known bug, and learn what it looks like.",
        Tab::Kernel => {
            "The GPU program that computes this layer: check it, time it, step through it."
        }
    }
}

/// A source with no layers can still be the input of a dump.
fn slides_a_window(view_data: &ViewData) -> bool {
    let network = &view_data.graph.network;
    network.window(view_data.layer).is_some()
        || network.trained == 1
        || view_data.layer >= network.trained
}

fn offer_a_convolution(ui: &mut Ui, cx: &mut ViewContext, view_data: &ViewData) {
    ui.add_space(ui.available_height() * 0.35);
    ui.vertical_centered(|ui| {
        ui.heading("Debug looks into a convolution or a pooling");
        let Some(layer) = view_data.graph.nearest_convolution(view_data.layer) else {
            return drop(ui.weak("This network has no convolution."));
        };
        ui.weak("The selected layer is neither.");
        ui.add_space(8.0);
        let name = short_name(&view_data.graph.network.layers[layer].title, 60);
        if ui.add(egui::Button::new(format!("Open {name}")).selected(true)).clicked() {
            cx.send(Command::SelectLayer(view_data.graph.id(layer)));
        }
    });
}

/// In the light theme, a control has nearly the colour of the canvas.
fn stand_out(visuals: &mut egui::Visuals) {
    let idle = &mut visuals.widgets.inactive;
    (idle.weak_bg_fill, idle.bg_stroke) = (theme::LIGHT.panel, (1.0, theme::LIGHT.line).into());
    visuals.faint_bg_color = theme::LIGHT.panel;
}
