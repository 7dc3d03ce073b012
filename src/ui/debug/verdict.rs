//! Draws the card of a verdict, or of why there is none.

use egui::{Color32, Frame, Margin, RichText, Ui};

use crate::debug::verdict_card::{Tone, VerdictCard};
use crate::diagnose::DiagnoseError;
use crate::draw::display::theme;
use crate::ui::{icon, widgets};

impl VerdictCard {
    pub fn failure(title: &str, error: &anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(DiagnoseError::Cancelled(_)) => {
                Self::new(Tone::Plain, "The diagnosis was stopped", "")
            }
            _ => Self::new(Tone::Unsure, title, widgets::sentence(format_args!("{error:#}."))),
        }
    }

    /// Adds to the card `beside` its title, and `below` its text.
    pub fn show(&self, ui: &mut Ui, beside: impl FnOnce(&mut Ui), below: impl FnOnce(&mut Ui)) {
        let colours = theme::colours(ui.ctx());
        let (symbol, colour): (_, Color32) = match self.tone {
            Tone::Right => (icon::CHECK, colours.good),
            Tone::Wrong => (icon::ALERT, colours.bad),
            Tone::Unsure => (icon::HELP, colours.filter),
            Tone::Plain => (icon::INFO, colours.accent),
        };
        let frame = Frame::new()
            .fill(colours.panel)
            .corner_radius(7)
            .inner_margin(Margin::symmetric(10, 7));
        frame.stroke((1.0, colours.line.lerp_to_gamma(colour, 0.5))).show(ui, |ui| {
            ui.set_width(ui.available_width());
            ui.spacing_mut().item_spacing.y = 3.0;
            ui.style_mut().interaction.selectable_labels = true;
            ui.horizontal(|ui| {
                let title = RichText::new(format!("{symbol} {}", self.title));
                ui.label(title.font(theme::strong(13.5)).color(colour));
                ui.add_space(4.0);
                beside(ui);
            });
            if !self.evidence.is_empty() {
                ui.label(&self.evidence);
            }
            if let Some(hint) = self.hint {
                ui.weak(format!("To fix it: {hint}"));
            }
            below(ui);
        });
    }
}
