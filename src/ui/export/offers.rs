//! The figures that the window can make of what it shows.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use eframe::egui_wgpu::RenderState;
use egui::Theme;
use strum::VariantArray;

use super::regions::Regions;
use crate::app::session::Stale;
use crate::draw::export::{
    Capture, Capturer, Format, HeatFigure, MapsFigure, MapsPart, Origin, Subject, layer_heading,
};
use crate::learn::{LessonPart, LessonState, LessonStill};
use crate::model::evaluation::ViewData;
use crate::model::scene::Workspace;
use crate::ui::learn::Learn;
use crate::ui::{ViewContext, query};

/// How long a view may take to come to rest. Some other job may keep the window busy for minutes.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub(super) enum Offer {
    #[strum(transparent)]
    Maps(MapsPart),
    #[strum(to_string = "Heat map")]
    Heat,
    /// What stands in place of the maps.
    #[strum(to_string = "The grid")]
    Faces,
    #[strum(transparent)]
    Lesson(LessonPart),
    /// See [`ViewContext::offer_figure`].
    #[strum(transparent)]
    Region(&'static str),
}

/// A figure as it was taken. A source that plays goes on without it.
pub(super) struct Held {
    pub offer: Offer,
    pub subject: Arc<dyn Subject>,
    pub lesson: Option<LessonState>,
    /// For the file's name.
    pub stem: String,
    /// The frame in which it was taken.
    pub taken: u64,
    /// Of the request that it answers, and the window's theme if it is drawn in that.
    of: (u64, Option<Theme>),
    /// It was taken from a window that was still at work, and is taken again when that rests.
    is_provisional: bool,
}

impl Offer {
    pub(super) fn all(cx: &ViewContext, regions: &Regions) -> Vec<Self> {
        let mut offers = match (cx.view.workspace, cx.session.view_data()) {
            (Workspace::Learn, _) => {
                LessonPart::VARIANTS.iter().copied().map(Self::Lesson).collect()
            }
            (Workspace::Explore, _) if cx.chrome.faces.is_some() => vec![Self::Faces],
            (Workspace::Explore, Some(view_data)) => {
                MapsPart::of(view_data, &cx.view).into_iter().map(Self::Maps).collect()
            }
            _ => Vec::new(),
        };
        if cx.view.workspace == Workspace::Explore && cx.session.heat().is_some() {
            offers.insert(if cx.view.why.class.is_some() { 0 } else { offers.len() }, Self::Heat);
        }
        offers.extend(regions.names().map(Self::Region));
        offers
    }

    pub(super) fn formats(self) -> &'static [Format] {
        match self {
            Self::Lesson(LessonPart::Whole) => &[Format::Pdf, Format::Gif, Format::Mp4],
            Self::Faces => Format::STILLS,
            _ => Format::VARIANTS,
        }
    }

    /// Whether a file of `format` follows it as it changes, until that is stopped.
    pub(super) fn is_recorded_as(self, format: Format) -> bool {
        format.moves() && !matches!(self, Self::Lesson(_))
    }

    /// Whether it is one picture, which has a size of its own.
    pub(super) fn is_a_picture(self) -> bool {
        matches!(self, Self::Heat | Self::Maps(MapsPart::Selected | MapsPart::Photo))
    }

    /// `earlier`, if that is still right. `None` while the figure is being worked out, which it has
    /// been for `waited`.
    pub(super) fn take(
        self,
        cx: &ViewContext,
        earlier: Option<Held>,
        learn: &mut Learn,
        regions: &Regions,
        window: &RenderState,
        waited: Duration,
    ) -> Result<Option<Held>> {
        let is_playing = cx.session.input().status.playing;
        let held = |subject: Arc<dyn Subject>, stem, of| {
            let taken = cx.ctx.cumulative_pass_nr();
            Held { offer: self, subject, lesson: None, stem, taken, of, is_provisional: false }
        };
        if let Self::Lesson(part) = self {
            let Some(state) = learn.state(cx)? else { return Ok(None) };
            let (still, stem) = (state.still.clone(), state.stem(part));
            let is_the_same = |old: &LessonStill| {
                let has_its_numbers =
                    Arc::ptr_eq(&old.worked, &still.worked) && old.moment == still.moment;
                (is_playing || has_its_numbers) && old.large_type == still.large_type
            };
            let same =
                earlier.filter(|it| it.lesson.as_ref().is_some_and(|it| is_the_same(&it.still)));
            let new = Held { lesson: Some(state), ..held(Arc::new(still), stem, (0, None)) };
            return Ok(same.or(Some(new)));
        }
        let view_data = match cx.session.result() {
            Err(Stale::Computing) => return Ok(earlier.filter(|_| is_playing)),
            result => result?,
        };
        if let (Self::Faces, Some(sheet)) = (self, &cx.chrome.faces) {
            // Its footnote changes as pictures come in.
            let of = (BuildHasherDefault::<DefaultHasher>::new().hash_one(&sheet.footnote), None);
            let new = || held(Arc::new(sheet.clone()), format!("{}-faces", cx.session.name()), of);
            return Ok(Some(earlier.filter(|it| is_playing || it.of == of).unwrap_or_else(new)));
        }
        let theme = matches!(self, Self::Region(_)).then(|| cx.ctx.theme());
        let of = (view_data.request.revision, theme);
        let is_restless = theme.is_some() && !is_playing && query::was_busy(&cx.ctx);
        if let Some(same) = earlier.filter(|it| it.of == of && (is_restless || !it.is_provisional))
        {
            return Ok(Some(same));
        }
        let stem = match self {
            Self::Maps(MapsPart::Grid) => "maps".into(),
            Self::Maps(MapsPart::Selected) => format!("map-{}", cx.view.map),
            _ => self.to_string().to_lowercase().replace(' ', "-"),
        };
        let subject: Option<Arc<dyn Subject>> = match self {
            Self::Maps(part) => Some(Arc::new(MapsFigure::new(part, view_data, cx.view.clone()))),
            Self::Region(_) if is_restless && waited < PATIENCE => None,
            Self::Region(name) => {
                capture(cx, &view_data, name, regions, &mut Capturer::new(window))?
                    .map(|capture| Arc::new(capture) as _)
            }
            _ => heat_figure(cx, Some((&view_data.request).into()))?.map(|it| Arc::new(it) as _),
        };
        let stem = format!("{}-{stem}", cx.session.name());
        Ok(subject.map(|subject| Held { is_provisional: is_restless, ..held(subject, stem, of) }))
    }
}

/// `None` while the region is out of sight, or not yet whole.
pub(super) fn capture(
    cx: &ViewContext,
    view_data: &ViewData,
    name: &str,
    regions: &Regions,
    capturer: &mut Capturer,
) -> Result<Option<Capture>> {
    let Some(region) = regions.named(name) else { return Ok(None) };
    let Some(shapes) = regions.shapes(&cx.ctx, region) else { return Ok(None) };
    let heading = layer_heading(view_data, &cx.view, &region.remark);
    capturer.capture(&cx.ctx, &cx.screen.gpu, shapes, heading)
}

/// `None` until the heat map of the results in sight is in.
pub(super) fn heat_figure(cx: &ViewContext, origin: Option<Origin>) -> Result<Option<HeatFigure>> {
    let Some(standing) = cx.session.heat() else { return Ok(None) };
    let (asked, Some(reply)) = (&standing.question, standing.reply) else {
        ensure!(!standing.is_stopped, "the heat map was stopped before it was done");
        return Ok(None);
    };
    let heat = reply.answer.as_ref().map_err(|error| anyhow!("{error}"))?;
    let heading = asked.heading(asked.question.method, heat.layer, heat.score)?;
    Ok(Some(HeatFigure::new(heat.map.clone(), asked.frame.clone(), asked.image, heading, origin)))
}
