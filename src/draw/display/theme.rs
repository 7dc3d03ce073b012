//! Fonts, spacing and colours, for the dark and the light theme.

use std::sync::Arc;

use egui::{
    Color32, CornerRadius, FontData, FontDefinitions, FontFamily, FontId, Stroke, TextStyle, Theme,
    vec2,
};

/// Each colour means one thing everywhere.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Colours {
    /// Behind pictures.
    pub canvas: Color32,
    /// Behind controls.
    pub panel: Color32,
    pub control: Color32,
    pub hovered: Color32,
    pub line: Color32,
    pub text: Color32,
    pub weak: Color32,
    /// What is selected or switched on.
    pub accent: Color32,
    /// The input pixels that are being read.
    pub input: Color32,
    pub filter: Color32,
    /// The output pixel that is being made.
    pub output: Color32,
    pub good: Color32,
    pub bad: Color32,
}

pub(super) const fn rgb(hex: u32) -> Color32 {
    Color32::from_rgb((hex >> 16) as u8, (hex >> 8) as u8, hex as u8)
}

pub const DARK: Colours = Colours {
    canvas: rgb(0x101116),
    panel: rgb(0x191b22),
    control: rgb(0x272a34),
    hovered: rgb(0x343846),
    line: rgb(0x2b2e39),
    text: rgb(0xe2e4ea),
    weak: rgb(0x979dad),
    accent: rgb(0x8c9bff),
    input: rgb(0x3fdcb8),
    filter: rgb(0xffc857),
    output: rgb(0xe29bff),
    good: rgb(0x62cf8b),
    bad: rgb(0xff7a7a),
};

pub const LIGHT: Colours = Colours {
    canvas: rgb(0xeff1f5),
    panel: rgb(0xfcfcfd),
    control: rgb(0xe1e4ec),
    hovered: rgb(0xcfd4e0),
    line: rgb(0xd7dae3),
    text: rgb(0x1c1f27),
    weak: rgb(0x565d6e),
    accent: rgb(0x4152d6),
    input: rgb(0x007a62),
    filter: rgb(0x946000),
    output: rgb(0x9030c0),
    good: rgb(0x17753d),
    bad: rgb(0xc22b2b),
};

/// The light theme's hues are dark enough for text, and as fills would be muddy.
pub fn vivid(hue: Color32) -> Option<Color32> {
    [(LIGHT.input, DARK.input), (LIGHT.filter, DARK.filter), (LIGHT.output, DARK.output)]
        .into_iter()
        .find_map(|(light, dark)| (hue == light).then_some(dark))
}

pub fn colours(ctx: &egui::Context) -> Colours {
    if ctx.theme() == Theme::Dark { DARK } else { LIGHT }
}

pub fn regular(size: f32) -> FontId {
    FontId::proportional(size)
}

pub fn strong(size: f32) -> FontId {
    FontId::new(size, FontFamily::Name("strong".into()))
}

pub fn install(ctx: &egui::Context) {
    ctx.set_fonts(fonts());
    ctx.add_font_provider(Arc::new(super::fonts::fallback));
    for (theme, colours) in [(Theme::Dark, DARK), (Theme::Light, LIGHT)] {
        ctx.style_mut_of(theme, |style| restyle(style, colours));
    }
}

pub(super) fn fonts() -> FontDefinitions {
    let mut fonts = FontDefinitions::default();
    let bundled: [(&str, &[u8]); 3] = [
        ("regular", include_bytes!("../../../assets/fonts/Inter-Regular.otf")),
        ("strong", include_bytes!("../../../assets/fonts/Inter-SemiBold.otf")),
        ("icons", include_bytes!("../../../assets/fonts/Phosphor.ttf")),
    ];
    fonts.font_data.extend(
        bundled.map(|(name, bytes)| (name.to_owned(), Arc::new(FontData::from_static(bytes)))),
    );
    let lowered = egui::FontTweak { y_offset_factor: 0.1, ..Default::default() };
    fonts.font_data.entry("icons".into()).and_modify(|icons| Arc::make_mut(icons).tweak = lowered);
    let fallbacks = fonts.families[&FontFamily::Monospace].clone();
    for (family, name) in [(FontFamily::Proportional, "regular"), (strong(1.0).family, "strong")] {
        fonts.families.insert(family, [&[name.into(), "icons".into()], &fallbacks[..]].concat());
    }
    fonts.families.entry(FontFamily::Monospace).or_default().push("regular".into());
    fonts
}

fn restyle(style: &mut egui::Style, colours: Colours) {
    style.text_styles.extend([
        (TextStyle::Small, regular(11.0)),
        (TextStyle::Body, regular(12.5)),
        (TextStyle::Button, regular(12.5)),
        (TextStyle::Heading, strong(15.0)),
        (TextStyle::Monospace, FontId::monospace(12.0)),
    ]);
    style.interaction.selectable_labels = false;

    let spacing = &mut style.spacing;
    spacing.item_spacing = vec2(6.0, 5.0);
    spacing.button_padding = vec2(8.0, 3.0);
    spacing.interact_size = vec2(40.0, 22.0);
    spacing.slider_rail_height = 4.0;
    spacing.menu_margin = 8.into();
    spacing.window_margin = 16.into();
    spacing.tooltip_width = 320.0;
    spacing.combo_height = 400.0;
    // A hint of the bar shows that there is more, and takes no room.
    spacing.scroll.dormant_handle_opacity = 0.35;
    spacing.scroll.floating_width = 3.0;
    spacing.scroll.bar_width = 6.0;

    let visuals = &mut style.visuals;
    visuals.panel_fill = colours.panel;
    visuals.window_fill = colours.panel;
    visuals.window_stroke = Stroke::new(1.0, colours.hovered);
    visuals.window_corner_radius = 10.into();
    visuals.menu_corner_radius = 8.into();
    visuals.extreme_bg_color = colours.canvas;
    visuals.faint_bg_color = colours.control;
    visuals.weak_text_color = Some(colours.weak);
    visuals.hyperlink_color = colours.accent;
    visuals.error_fg_color = colours.bad;
    visuals.warn_fg_color = colours.filter;
    visuals.selection.bg_fill =
        colours.panel.lerp_to_gamma(colours.accent, if visuals.dark_mode { 0.38 } else { 0.32 });
    visuals.selection.stroke = Stroke::new(1.0, colours.text);
    visuals.slider_trailing_fill = true;
    visuals.handle_shape = egui::style::HandleShape::Circle;

    let widgets = &mut visuals.widgets;
    let states = [
        (&mut widgets.noninteractive, colours.panel, Stroke::new(1.0, colours.line)),
        (&mut widgets.inactive, colours.control, Stroke::NONE),
        (&mut widgets.hovered, colours.hovered, Stroke::NONE),
        (&mut widgets.open, colours.hovered, Stroke::NONE),
        (&mut widgets.active, colours.hovered, Stroke::new(1.0, colours.accent)),
    ];
    for (state, fill, outline) in states {
        (state.bg_fill, state.weak_bg_fill, state.bg_stroke) = (fill, fill, outline);
        state.fg_stroke = Stroke::new(1.0, colours.text);
        state.corner_radius = CornerRadius::same(5);
        state.expansion = 0.0;
    }
    widgets.inactive.bg_fill = colours.hovered;
}
