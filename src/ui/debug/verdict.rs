//! A diagnosis in words.

use egui::{Color32, Frame, Margin, RichText, Ui};

use crate::diagnose::{Clue, DiagnoseError, Diagnosis, Errors, Fault, Verdict, either};
use crate::draw::display::theme;
use crate::ui::{icon, widgets};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Right,
    Wrong,
    Unsure,
    Plain,
}

#[derive(Clone)]
pub struct VerdictCard {
    pub tone: Tone,
    pub title: String,
    pub evidence: String,
    pub hint: Option<&'static str>,
}

impl VerdictCard {
    pub fn new(tone: Tone, title: impl Into<String>, evidence: impl Into<String>) -> Self {
        Self { tone, title: title.into(), evidence: evidence.into(), hint: None }
    }

    pub fn of(diagnosis: &Diagnosis) -> Self {
        let (tone, title) = match &diagnosis.verdict {
            Verdict::Match => (Tone::Right, "Matches the reference".into()),
            Verdict::Rounding(_) => (Tone::Right, "Right, but for rounding".into()),
            Verdict::Fault(finding) => {
                let title = |fault: Fault| format!("{} ({fault})", fault.about().title);
                (Tone::Wrong, either(finding.faults().map(title)))
            }
            Verdict::Unknown(Clue::Pair(_)) => (Tone::Wrong, "Two faults together".into()),
            Verdict::Unknown(Clue::Fits(..)) => (Tone::Unsure, "Unknown fault".into()),
            Verdict::Unknown(Clue::Guesses(_)) => {
                (Tone::Unsure, "Wrong, with too little to say why".into())
            }
            Verdict::Unknown(Clue::TooPlain) => (Tone::Unsure, "Too little to tell".into()),
        };
        let hint = diagnosis.fault().map(|fault| fault.about().hint);
        Self { tone, title, evidence: diagnosis.explanation(), hint }
    }

    pub fn between_dumps(errors: &Errors) -> Self {
        match errors.total.wrong {
            0 => Self::new(Tone::Right, "The dumps agree", errors.to_string()),
            _ => Self::new(Tone::Wrong, "The dumps differ", errors.to_string()),
        }
    }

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
            self.hint.into_iter().for_each(|hint| drop(ui.weak(format!("To fix it: {hint}"))));
            below(ui);
        });
    }
}
