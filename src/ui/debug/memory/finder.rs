//! Finds the byte of a typed index, in whichever band it lies, or the index of a typed byte.

use egui::{Key, TextEdit, Ui};

use crate::compute::engine::Memory;
use crate::compute::graph::Node;
use crate::debug::memory::Subject;
use crate::math::layout::{FindError, Sought};
use crate::math::tensor::Index;
use crate::model::scene::debugging::MemorySettings;
use crate::ui::{ViewContext, widgets};

#[derive(Default)]
pub(super) struct Finder {
    text: String,
    pub error: Option<FindError>,
}

impl Finder {
    /// Gives what was just found: an address, and the band of `subject` that has it.
    pub(super) fn show(
        &mut self,
        ui: &mut Ui,
        cx: &mut ViewContext,
        subject: &Subject,
        memory: Option<(&Memory, &Node)>,
    ) -> Option<(Subject, usize)> {
        let axes = match subject.taps() {
            _ if subject.is_per_filter() => "o, c, ky, kx",
            1 => "n, c, y, x",
            _ => "n, y, x, c, ky, kx",
        };
        let field =
            TextEdit::singleline(&mut self.text).hint_text(format!("Find {axes} or a byte"));
        let field = field.background_color(ui.visuals().faint_bg_color);
        let field = ui
            .add_sized([ui.available_width(), widgets::ROW_HEIGHT], field)
            .accessible_name("Find");
        self.error.take_if(|_| field.changed());
        let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        let found =
            is_entered.then(|| find(&self.text, &mut cx.view.debug.memory, subject, memory));
        if let Some(Err(error)) = &found {
            self.error = Some(error.clone());
        }
        if let Some(error) = &self.error {
            ui.colored_label(ui.visuals().error_fg_color, widgets::sentence(error));
        }
        found?.ok()
    }
}

fn find(
    text: &str,
    settings: &mut MemorySettings,
    subject: &Subject,
    memory: Option<(&Memory, &Node)>,
) -> Result<(Subject, usize), FindError> {
    let (at, tap) = match text.parse()? {
        Sought::Byte(byte) if byte / subject.element.1 < subject.flat.size() => {
            return Ok((subject.clone(), byte / subject.element.1));
        }
        Sought::Byte(_) => return Err(FindError::Outside),
        Sought::Element(at) => (at, [0, 0]),
        Sought::Tap(at, tap) => (at, tap),
    };
    let at = Index { c: subject.channel_of(at.c, tap).ok_or(FindError::Outside)?, ..at };
    let others = memory.into_iter().flat_map(|(memory, node)| {
        (0..memory.bands.len()).filter_map(|band| {
            let own = Subject::operands(memory, band, node)
                .into_iter()
                .find(|it| it.name == subject.name)?;
            Some((band, own.read_as(settings.read_as.as_ref()).0))
        })
    });
    let (band, subject, at) = [(settings.band, subject.clone())]
        .into_iter()
        .chain(others)
        .find_map(|(band, subject)| subject.local(at).map(|at| (band, subject, at)))
        .ok_or(FindError::Outside)?;
    settings.band = band;
    let address = subject.memory.address(at);
    Ok((subject, address))
}
