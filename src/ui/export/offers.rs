//! The figures that the window can make of what it shows.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use eframe::egui_wgpu::RenderState;
use egui::{LayerId, Theme, Ui};
use strum::VariantArray;

use crate::app::session::Stale;
use crate::draw::export::{
    Capture, Format, HeatFigure, MapsFigure, MapsPart, Subject, layer_heading,
};
use crate::learn::{LessonPart, LessonState, LessonStill};
use crate::model::evaluation::ViewData;
use crate::model::scene::Workspace;
use crate::ui::learn::Learn;
use crate::ui::{ViewContext, query};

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

/// Where a view begins to paint something that can be exported.
pub(crate) struct FigureStart(LayerId, usize);

/// Some of the shapes of this frame.
pub(crate) struct Region {
    name: &'static str,
    layer: LayerId,
    shapes: Range<usize>,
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
}

impl FigureStart {
    pub(crate) fn here(ui: &Ui) -> Self {
        Self(ui.layer_id(), painted_so_far(ui.ctx(), ui.layer_id()))
    }
}

fn painted_so_far(ctx: &egui::Context, layer: LayerId) -> usize {
    ctx.graphics(|layers| layers.get(layer).map_or(0, |shapes| shapes.next_idx().0))
}

impl ViewContext<'_> {
    /// The export dialog lists whatever has been painted since `start`, under this name.
    pub(crate) fn offer_figure(
        &mut self,
        name: &'static str,
        FigureStart(layer, first): FigureStart,
    ) {
        if let Some(regions) = &mut self.dialogs.figures {
            let shapes = first..painted_so_far(&self.ctx, layer);
            regions.extend((!shapes.is_empty()).then_some(Region { name, layer, shapes }));
        }
    }
}

impl Offer {
    pub(super) fn all(cx: &ViewContext, regions: &[Region]) -> Vec<Self> {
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
        // A workspace paints its main picture last.
        let mut regions = Vec::from_iter(regions);
        regions.sort_by_key(|region| Reverse(region.shapes.start));
        offers.extend(regions.iter().map(|region| Self::Region(region.name)));
        offers
    }

    pub(super) fn formats(self) -> &'static [Format] {
        match self {
            Self::Maps(_) | Self::Lesson(LessonPart::Step) => Format::VARIANTS,
            Self::Lesson(LessonPart::Whole) => &[Format::Pdf, Format::Gif, Format::Mp4],
            Self::Heat | Self::Faces | Self::Region(_) => Format::STILLS,
        }
    }

    /// Whether it is one picture, which has a size of its own.
    pub(super) fn is_a_picture(self) -> bool {
        matches!(self, Self::Heat | Self::Maps(MapsPart::Selected | MapsPart::Photo))
    }

    /// `earlier`, if that is still right. `None` while the figure is being worked out.
    pub(super) fn take(
        self,
        cx: &ViewContext,
        earlier: Option<Held>,
        learn: &mut Learn,
        (regions, window): (&[Region], &RenderState),
    ) -> Result<Option<Held>> {
        let is_playing = cx.session.input().status.playing;
        let held = |subject: Arc<dyn Subject>, stem, of| {
            let taken = cx.ctx.cumulative_pass_nr();
            Held { offer: self, subject, lesson: None, stem, taken, of }
        };
        if let Self::Lesson(part) = self {
            let Some(state) = learn.state(cx)? else { return Ok(None) };
            let (still, stem) = (state.still.clone(), state.stem(part));
            let is_the_same = |old: &LessonStill| {
                is_playing
                    || (Arc::ptr_eq(&old.worked, &still.worked) && old.moment == still.moment)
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
        if let Some(same) = earlier.filter(|earlier| earlier.of == of) {
            return Ok(Some(same));
        }
        let stem = match self {
            Self::Maps(MapsPart::Grid) => "maps".into(),
            Self::Maps(MapsPart::Selected) => format!("map-{}", cx.view.map),
            _ => self.to_string().to_lowercase().replace(' ', "-"),
        };
        let subject: Arc<dyn Subject> = match self {
            Self::Maps(part) => Arc::new(MapsFigure::new(part, view_data, cx.view.clone())),
            Self::Heat => match heat_figure(cx, &view_data)? {
                Some(figure) => Arc::new(figure),
                None => return Ok(None),
            },
            _ => {
                let is_settled = is_playing || !query::was_busy(&cx.ctx);
                let region = regions.iter().find(|it| is_settled && Self::Region(it.name) == self);
                let Some(Region { name, layer, shapes }) = region else { return Ok(None) };
                let shapes = cx.ctx.graphics(|layers| {
                    let all = layers.get(*layer).into_iter().flat_map(|list| list.all_entries());
                    all.take(shapes.end).skip(shapes.start).cloned().collect()
                });
                let heading = layer_heading(&view_data, &cx.view, &name.to_lowercase());
                Arc::new(Capture::new((&cx.ctx, window), cx.screen.gpu.clone(), shapes, heading)?)
            }
        };
        Ok(Some(held(subject, format!("{}-{stem}", cx.session.name()), of)))
    }
}

/// `None` until the heat map of these very results is in.
fn heat_figure(cx: &ViewContext, view_data: &ViewData) -> Result<Option<HeatFigure>> {
    let Some(standing) = cx.session.heat() else { return Ok(None) };
    let (asked, Some(reply)) = (&standing.question, standing.reply) else {
        ensure!(!standing.is_stopped, "the heat map was stopped before it was done");
        return Ok(None);
    };
    let heat = reply.answer.as_ref().map_err(|error| anyhow!("{error}"))?;
    let heading = asked.heading(asked.question.method, heat.layer, heat.score)?;
    let (given, request) = ((asked.frame.clone(), asked.image), view_data.request.clone());
    Ok(Some(HeatFigure::new(heat.map.clone(), given, heading, Some(request))))
}
