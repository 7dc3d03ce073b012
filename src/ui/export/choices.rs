//! How a figure is to look, and the controls for that.

use egui::{Theme, Ui};

use super::offers::Offer;
use crate::draw::export::{Format, MapsPart, Style, Subject};
use crate::learn::LessonPart;
use crate::ui::{ViewContext, widgets};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Choices {
    pub format: Format,
    size: Size,
    /// The window's, until one is chosen.
    theme: Option<Theme>,
    is_transparent: bool,
    with_text: bool,
    is_smooth: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
enum Size {
    #[strum(to_string = "16:9")]
    Wide,
    #[strum(to_string = "4:3")]
    Narrow,
    Square,
    #[strum(to_string = "Its own")]
    Own,
    #[strum(to_string = "Custom")]
    Custom([usize; 2]),
}

impl Default for Choices {
    fn default() -> Self {
        Self {
            format: Format::Png,
            size: Size::Wide,
            theme: None,
            is_transparent: false,
            with_text: true,
            is_smooth: false,
        }
    }
}

impl Choices {
    pub(super) fn theme(&self, ctx: &egui::Context) -> Theme {
        self.theme.unwrap_or_else(|| ctx.theme())
    }

    /// One picture starts alone and at its own size, and any other figure as a slide.
    pub(super) fn suit(&mut self, offer: Offer, before: Option<Offer>) {
        if before.is_none_or(|before| before.is_a_picture() != offer.is_a_picture()) {
            self.with_text = !offer.is_a_picture();
            self.size = if offer.is_a_picture() { Size::Own } else { Size::Wide };
        }
        self.is_smooth |= offer == Offer::Heat;
        if !offer.formats().contains(&self.format) {
            self.format = offer.formats()[0];
        }
    }

    /// It may block.
    pub(super) fn style(&self, subject: &dyn Subject, theme: Theme) -> Style {
        let height = if self.format == Format::Gif { 540 } else { 1080 };
        let pixels = match self.size {
            Size::Wide => [height * 16 / 9, height],
            Size::Narrow => [height * 4 / 3, height],
            Size::Square => [height, height],
            Size::Own => self.format.nearest_size(subject.own_size(self.with_text)),
            Size::Custom(pixels) => pixels,
        };
        let is_transparent = self.is_transparent && !self.format.moves();
        Style {
            pixels,
            theme,
            is_transparent,
            with_text: self.with_text,
            is_smooth: self.is_smooth,
        }
    }

    /// `shown` is the size of the figure in the preview.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        offer: Offer,
        shown: Option<[usize; 2]>,
    ) {
        widgets::row(ui, "File", "", |ui| {
            widgets::segmented(ui, &mut self.format, offer.formats(), |format| format.to_string())
        });
        widgets::row(ui, "Text", "", |ui| {
            either(ui, &mut self.with_text, ["Figure alone", "With its text"])
        });
        if let Offer::Lesson(_) = offer {
            widgets::row(ui, "Type", "Large type leaves out all but one line of the code", |ui| {
                either(ui, &mut cx.view.lesson.large_type, ["Usual", "Large"])
            });
        }
        widgets::row(ui, "Theme", "", |ui| {
            let mut is_dark = self.theme(&cx.ctx) == Theme::Dark;
            if either(ui, &mut is_dark, ["Light", "Dark"]) {
                self.theme = Some(Theme::from_dark_mode(is_dark));
            }
            let mut is_transparent = self.is_transparent && !self.format.moves();
            let checkbox = egui::Checkbox::new(&mut is_transparent, "Transparent");
            if ui.add_enabled(!self.format.moves(), checkbox).changed() {
                self.is_transparent = is_transparent;
            }
        });
        let mut pixels = match self.size {
            Size::Custom(pixels) => pixels,
            _ => shown.unwrap_or(Style::SLIDE),
        };
        widgets::row(ui, "Size", "", |ui| {
            let sizes = [Size::Wide, Size::Narrow, Size::Square, Size::Own, Size::Custom(pixels)];
            widgets::choice(ui, "Size of the figure", &mut self.size, &sizes)
        });
        widgets::row(ui, "", "", |ui| {
            for (axis, name, after) in
                [(0, "Width of the figure", "×"), (1, "Height of the figure", "pixels")]
            {
                let is_edited = widgets::field(&mut pixels[axis], 16..=Style::LONGEST, |field| {
                    let field = field.update_while_editing(false);
                    ui.add_sized([56.0, widgets::ROW_HEIGHT], field).accessible_name(name)
                });
                self.size = if is_edited { Size::Custom(pixels) } else { self.size };
                ui.weak(after);
            }
        });
        if matches!(offer, Offer::Heat | Offer::Maps(MapsPart::Selected)) {
            widgets::row(ui, "Values", "Smooth interpolates between them", |ui| {
                either(ui, &mut self.is_smooth, ["Blocky", "Smooth"])
            });
        }
        widgets::note(ui, self.note(offer, pixels));
    }

    fn note(&self, offer: Offer, pixels: [usize; 2]) -> String {
        match (self.format, offer) {
            (Format::Gif | Format::Mp4, Offer::Lesson(_)) => "Plays the beats in turn.".into(),
            (Format::Gif | Format::Mp4, _) => "Records it as it changes, until you stop.".into(),
            (Format::Pdf, _) => {
                let [width, height] = pixels.map(|side| side as f32 / Style::PIXELS_AN_INCH * 2.54);
                let pages = if offer == Offer::Lesson(LessonPart::Whole) {
                    "A page for each step,"
                } else {
                    "A page"
                };
                format!("{pages} of {width:.1} × {height:.1} cm, with its fonts in it.")
            }
            (Format::Svg, _) => "Its text can be edited, and its parts are named groups.".into(),
            (Format::Png, _) => String::new(),
        }
    }
}

/// `names` are those of off and on.
fn either(ui: &mut Ui, value: &mut bool, names: [&str; 2]) -> bool {
    widgets::segmented(ui, value, &[false, true], |is_on| names[usize::from(is_on)].into())
}
