//! The system's fonts, for the letters that ours lack. They are looked through only when one is met.

use std::collections::BTreeSet;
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
    faces.into_iter().find(|face| system_font_has(face.id, letter))
}

fn system_font_has(face: fontdb::ID, letter: char) -> bool {
    SYSTEM.with_face_data(face, |font, index| has(font, index, letter)) == Some(true)
}

pub(super) fn fallback(request: &FallbackRequest<'_>) -> Option<FontInsert> {
    let face = system_font_with(request.cluster.chars().next()?)?;
    let read = |font: &[u8], index| FontData::from_blob(Arc::new(font.to_vec()), index);
    Some(FontInsert::new(&face.post_script_name, SYSTEM.with_face_data(face.id, read)?, Vec::new()))
}

/// It has no shape, and keeps the words on its two sides in their order.
pub const LEFT_TO_RIGHT: char = '\u{200e}';

/// Whether it is of Hebrew, Arabic or a script near them.
pub fn runs_leftwards(letter: char) -> bool {
    matches!(letter, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}')
}

/// A letter of `text` that no font has.
pub fn lack(text: &str) -> Option<char> {
    static OURS: LazyLock<egui::FontDefinitions> = LazyLock::new(theme::fonts);
    let is_ours = |letter| OURS.font_data.values().any(|it| has((*it.font).as_ref(), 0, letter));
    // Joiners, marks of direction and selectors of variants have no shape.
    let is_unseen = |letter| matches!(letter, '\u{200b}'..='\u{200f}' | '\u{fe00}'..='\u{fe0f}');
    // Looking through the system's fonts is slow, and a script's letters are mostly in one.
    let mut found: Vec<fontdb::ID> = Vec::new();
    let mut is_the_systems = |letter| {
        found.iter().any(|&face| system_font_has(face, letter))
            || system_font_with(letter).inspect(|face| found.push(face.id)).is_some()
    };
    let letters = BTreeSet::from_iter(text.chars().filter(|&it| !it.is_ascii() && !is_unseen(it)));
    letters.into_iter().find(|&letter| !is_ours(letter) && !is_the_systems(letter))
}
