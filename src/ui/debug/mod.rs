//! Debug: the layer's controls, beside one tab for each way of looking into its kernel.

mod kernel;

use egui::{CentralPanel, Frame, Margin, Panel, ScrollArea, Ui};
use kernel::KernelTab;
use strum::VariantArray;

use super::layer::LayerPanel;
use super::{Session, widgets};
use crate::display::{Screen, theme};
use crate::scene::debugging::Tab;

pub struct Debugger {
    layer: LayerPanel,
    kernel: KernelTab,
}

impl Debugger {
    pub fn new(screen: &Screen) -> Self {
        Self { layer: LayerPanel::default(), kernel: KernelTab::new(screen) }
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
            ui.horizontal(|ui| widgets::segmented(ui, tab, Tab::VARIANTS, |tab| tab.to_string()));
            match session.view.debug.tab {
                Tab::Memory | Tab::Diagnose | Tab::Gallery => {}
                Tab::Kernel => self.kernel.show(ui, session),
            }
        });
    }
}
