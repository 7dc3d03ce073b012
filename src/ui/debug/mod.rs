//! Debug: the layer's controls, beside one tab for each way of looking into its kernel.

mod comparison;
mod diagnosis;
mod fields;
mod gallery;
mod kernel;
mod memory;
mod profiles;
mod same;
mod tiles;
mod verdict;

use diagnosis::DiagnoseTab;
use egui::{CentralPanel, Frame, Margin, Panel, ScrollArea, Ui};
use gallery::GalleryTab;
use kernel::KernelTab;
use memory::MemoryTab;
use strum::VariantArray;

use super::explore::transport;
use super::layer::LayerPanel;
use super::{Session, widgets};
use crate::display::{Screen, theme};
use crate::scene::debugging::Tab;

pub struct Debugger {
    layer: LayerPanel,
    kernel: KernelTab,
    memory: MemoryTab,
    diagnose: DiagnoseTab,
    gallery: GalleryTab,
}

impl Debugger {
    pub fn new(screen: &Screen) -> Self {
        Self {
            layer: LayerPanel::default(),
            memory: MemoryTab::new(screen),
            diagnose: DiagnoseTab::new(screen),
            kernel: KernelTab::new(screen),
            gallery: GalleryTab::new(screen),
        }
    }

    pub fn show(&mut self, ui: &mut Ui, session: &mut Session) {
        let colours = theme::colours(ui.ctx());
        let frame = |fill| Frame::new().fill(fill).inner_margin(Margin::symmetric(12, 10));
        let side = Panel::left("layer").frame(frame(colours.panel)).resizable(false);
        side.exact_size(LayerPanel::WIDTH).show(ui, |ui| {
            ScrollArea::vertical().auto_shrink(false).show(ui, |ui| self.layer.show(ui, session));
        });
        CentralPanel::default().frame(frame(colours.canvas)).show(ui, |ui| {
            let tab = &mut session.view.debug.tab;
            let tabs = ui
                .horizontal(|ui| widgets::segmented(ui, tab, Tab::VARIANTS, |tab| tab.to_string()));
            let showing = session.showing.clone();
            if let Some(showing) = showing.as_ref().filter(|_| session.input.status.live) {
                let rect = tabs.response.rect.with_max_x(ui.max_rect().right());
                let corner = egui::UiBuilder::new().max_rect(rect.with_min_x(rect.right() - 330.0));
                transport::playback(&mut ui.new_child(corner), session, showing);
            }
            ui.add_space(2.0);
            match (session.view.debug.tab, showing) {
                (Tab::Memory, Some(showing)) => {
                    let dump = self.diagnose.loaded(session, &showing);
                    self.memory.show(ui, session, &showing, dump.as_ref());
                }
                (Tab::Diagnose, Some(showing)) => self.diagnose.show(ui, session, &showing),
                (Tab::Gallery, Some(showing)) => self.gallery.show(ui, session, &showing),
                (Tab::Kernel, _) => self.kernel.show(ui, session),
                (_, None) => {}
            }
        });
    }
}
