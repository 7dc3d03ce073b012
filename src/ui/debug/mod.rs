//! Debug: the layer's controls, beside one tab for each way of looking into its kernel.

mod comparison;
mod diagnosing;
mod diagnosis;
mod fields;
mod gallery;
mod kernel;
mod keys;
mod memory;
mod profiles;
mod same;
mod tiles;
mod verdict;

use diagnosis::DiagnoseTab;
use egui::{CentralPanel, Frame, Margin, Ui};
use gallery::GalleryTab;
use kernel::KernelTab;
use memory::MemoryTab;
use strum::VariantArray;

use super::network::short_name;
use super::side::Side;
use super::{ViewContext, widgets};
use crate::display::{Screen, theme};
use crate::scene::debugging::Tab;
use crate::session::Command;
use crate::showing::Showing;

pub struct Debugger {
    side: Side,
    kernel: KernelTab,
    memory: MemoryTab,
    diagnose: DiagnoseTab,
    gallery: GalleryTab,
}

impl Debugger {
    pub fn new(screen: &Screen) -> Self {
        Self {
            side: Side::default(),
            memory: MemoryTab::new(screen),
            diagnose: DiagnoseTab::new(screen),
            kernel: KernelTab::new(screen),
            gallery: GalleryTab::new(screen),
        }
    }

    pub fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        self.side.show(ui, cx);
        let frame = Frame::new().fill(theme::colours(ui.ctx()).canvas);
        CentralPanel::default().frame(frame.inner_margin(Margin::symmetric(12, 10))).show(
            ui,
            |ui| {
                if !ui.visuals().dark_mode {
                    stand_out(ui.visuals_mut());
                }
                let tab = &mut cx.view.debug.tab;
                ui.horizontal(|ui| {
                    widgets::segmented(ui, tab, Tab::VARIANTS, |tab| tab.to_string())
                });
                let showing = cx.session.showing().cloned();
                ui.add_space(2.0);
                match (cx.view.debug.tab, showing) {
                    (_, Some(showing)) if !slides_a_window(&showing) => {
                        offer_a_convolution(ui, cx, &showing);
                    }
                    (Tab::Memory, Some(showing)) => {
                        let dump = self.diagnose.loaded(cx, &showing);
                        self.memory.show(ui, cx, &showing, dump.as_ref());
                    }
                    (Tab::Diagnose, Some(showing)) => self.diagnose.show(ui, cx, &showing),
                    (Tab::Gallery, Some(showing)) => self.gallery.show(ui, cx, &showing),
                    (Tab::Kernel, _) => self.kernel.show(ui, cx),
                    (_, None) if cx.session.live().is_busy() => {
                        drop(ui.weak("Computing the layer…"))
                    }
                    (_, None) => {
                        drop(ui.weak("There is nothing to look into until the layer has run."))
                    }
                }
            },
        );
    }
}

/// A source with no layers can still be the input of a dump.
fn slides_a_window(showing: &Showing) -> bool {
    let network = &showing.graph.network;
    network.window(showing.layer).is_some()
        || network.trained == 1
        || showing.layer >= network.trained
}

fn offer_a_convolution(ui: &mut Ui, cx: &mut ViewContext, showing: &Showing) {
    ui.add_space(ui.available_height() * 0.35);
    ui.vertical_centered(|ui| {
        ui.heading("Debug looks into a convolution or a pooling");
        let Some(layer) = showing.graph.nearest_convolution(showing.layer) else {
            return drop(ui.weak("This network has no convolution."));
        };
        ui.weak("The selected layer is neither.");
        ui.add_space(8.0);
        let name = short_name(&showing.graph.network.layers[layer].name, 60);
        if ui.add(egui::Button::new(format!("Open {name}")).selected(true)).clicked() {
            cx.send(Command::SelectLayer(showing.graph.id(layer)));
        }
    });
}

/// In the light theme, a control has nearly the colour of the canvas.
fn stand_out(visuals: &mut egui::Visuals) {
    let idle = &mut visuals.widgets.inactive;
    (idle.weak_bg_fill, idle.bg_stroke) = (theme::LIGHT.panel, (1.0, theme::LIGHT.line).into());
    visuals.faint_bg_color = theme::LIGHT.panel;
}
