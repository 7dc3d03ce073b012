//! The panel on the left, with the controls of the selected layer.

use egui::{Frame, Margin, Panel, Ui};

use super::ViewContext;
use super::layer::LayerPanel;
use super::network::NetworkPanel;
use crate::draw::display::theme;
use crate::model::scene::LayerId;

#[derive(Default)]
pub(super) struct Side {
    layer: LayerPanel,
    network: NetworkPanel,
}

impl Side {
    pub(super) fn show(&mut self, ui: &mut Ui, cx: &mut ViewContext) {
        let fill = theme::colours(ui.ctx()).panel;
        let frame = Frame::new().fill(fill).inner_margin(Margin::symmetric(12, 10));
        let panel = Panel::left("layer").frame(frame).resizable(false);
        panel.exact_size(LayerPanel::WIDTH).show(ui, |ui| {
            super::widgets::scrolling(ui, |ui| match cx.view.layer {
                LayerId::Trained(_) => self.network.show(ui, cx),
                LayerId::HandBuilt(number) => self.layer.show(ui, cx, number),
            });
        });
    }
}
