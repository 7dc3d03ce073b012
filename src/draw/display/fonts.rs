//! The system's fonts, for the letters that ours lack. They are looked through only when one is met.

use std::sync::{Arc, LazyLock};

use egui::FontData;
use egui::epaint::text::{FallbackRequest, FontInsert};
use skrifa::{FontRef, MetadataProvider};

use super::theme;

static SYSTEM: LazyLock<fontdb::Database> = LazyLock::new(|| {
    let mut fonts = fontdb::Database::new();
    fonts.load_system_fonts();
    fonts
});

/// With an outline: egui does not draw a coloured emoji's bitmap.
fn has(font: &[u8], index: u32, letter: char) -> bool {
    FontRef::from_index(font, index).is_ok_and(|font| {
        font.charmap().map(letter).is_some_and(|glyph| font.outline_glyphs().get(glyph).is_some())
    })
}

/// The one most like our own.
fn system_font_with(letter: char) -> Option<&'static fontdb::FaceInfo> {
    let mut faces = Vec::from_iter(SYSTEM.faces());
    faces.sort_by_key(|&face| {
        let (name, is_slanted) = (&face.post_script_name, face.style != fontdb::Style::Normal);
        (is_slanted, face.weight.0.abs_diff(400), face.monospaced, !name.contains("Sans"), name)
    });
    faces.into_iter().find(|face| {
        SYSTEM.with_face_data(face.id, |font, index| has(font, index, letter)) == Some(true)
    })
}

pub(super) fn fallback(request: &FallbackRequest<'_>) -> Option<FontInsert> {
    let face = system_font_with(request.cluster.chars().next()?)?;
    let read = |font: &[u8], index| FontData::from_blob(Arc::new(font.to_vec()), index);
    Some(FontInsert::new(&face.post_script_name, SYSTEM.with_face_data(face.id, read)?, Vec::new()))
}

/// The first letter of `text` that cannot be drawn as it should be, and why.
pub fn lack(text: &str) -> Option<(char, String)> {
    static OURS: LazyLock<egui::FontDefinitions> = LazyLock::new(theme::fonts);
    let is_ours = |letter| OURS.font_data.values().any(|it| has((*it.font).as_ref(), 0, letter));
    // Joiners, marks of direction and selectors of variants have no shape.
    let is_unseen = |letter| matches!(letter, '\u{200b}'..='\u{200f}' | '\u{fe00}'..='\u{fe0f}');
    let mut letters = text.chars().filter(|&letter| !letter.is_ascii() && !is_unseen(letter));
    letters.find_map(|letter| {
        let reason = match letter {
            '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' => {
                "convscope cannot lay out text that runs from right to left".into()
            }
            _ if is_ours(letter) || system_font_with(letter).is_some() => return None,
            _ => format!(
                "no font on this computer has the letter {letter} (U+{:04X}): install one, such as Noto Sans for its script",
                u32::from(letter)
            ),
        };
        Some((letter, reason))
    })
}
