//! What maps respond to: a section under the input, and faces for the grid.

mod collector;
mod grid;
mod section;
mod synthesiser;

use std::sync::Arc;

use collector::Collector;
use synthesiser::Synthesiser;

use super::ViewContext;
use super::query::Query;
use crate::draw::display::{FacePainter, MapFace, Page};
use crate::explain::likes::{Glance, Hit, bare};
use crate::model::evaluation::ViewData;
use crate::model::scene::{Face, MapOrder, Mode, Scene, View};
use crate::source::Source;

#[derive(Default)]
pub(super) struct LikesView {
    synthesiser: Synthesiser,
    collector: Collector,
    glancing: Query<(LayerKey, u64), Result<Arc<Glance>, String>>,
    /// Of the layer in sight, with its picture.
    glance: Option<Result<(Arc<Glance>, MapFace), String>>,
    painter: FacePainter,
    /// Where to go once this source has opened.
    seeking: Option<(Source, Hit)>,
}

/// All that decides a layer's answer to a picture. Whatever was found under another is dropped.
#[derive(Clone, PartialEq)]
struct LayerKey {
    /// With no source of its own.
    scene: Arc<Scene>,
    reading: u64,
    layer: usize,
    channels: usize,
    takes_pictures: bool,
}

impl LayerKey {
    fn of(cx: &ViewContext, view_data: &ViewData) -> Self {
        let ViewData { request, layer, graph, .. } = view_data;
        let scene = bare(&request.scene);
        Self {
            scene: Arc::new(Scene { source: Source::default(), axes: None, ..scene }),
            reading: cx.session.files_read(),
            layer: *layer,
            channels: request.frame.shape().c,
            takes_pictures: graph.network.normalises,
        }
    }
}

/// What the grid shows. Only plain tiles give way to faces.
fn face(view: &View) -> Face {
    if view.mode == Mode::Maps { view.likes.face } else { Face::Maps }
}

impl LikesView {
    pub(super) fn fills_the_grid(view: &View) -> bool {
        face(view) != Face::Maps
    }

    /// Starts the work that the view needs, and takes in what has been done.
    pub(super) fn follow(&mut self, cx: &mut ViewContext, view_data: &Arc<ViewData>) {
        let (key, face) = (LayerKey::of(cx, view_data), face(&cx.view));
        let is_open = cx.view.likes.open && !cx.chrome.hides_panels;
        self.painter.sweep();
        cx.chrome.faces = None;

        let selected = cx.chosen(view_data).c;
        let mut wanted = Vec::from_iter((is_open || face == Face::Synthesised).then_some(selected));
        if face == Face::Synthesised {
            wanted.extend(Page::maps(view_data, &cx.view).iter().filter(|&&map| map != selected));
        }
        self.synthesiser.follow(cx, view_data, &key, wanted);
        self.collector.follow(cx, view_data, &key, is_open || face == Face::Patches);
        match face == Face::Components || cx.view.order == MapOrder::Likeness {
            true => self.follow_glance(cx, view_data, key),
            false => self.glance = None,
        }
        let glance = self.glance.iter().flatten().next();
        cx.view.likes.order = glance.map_or_else(Arc::default, |(it, _)| it.order[..].into());

        let input = cx.session.input();
        if let Some((source, hit)) = self.seeking.take_if(|_| !input.is_opening())
            && let Some(feed) = input.feed().filter(|_| cx.session.scene().source == source)
        {
            feed.set_playing(false);
            feed.seek(hit.position);
            cx.view.pin = Some(hit.at);
        }
    }

    fn follow_glance(&mut self, cx: &ViewContext, view_data: &ViewData, key: LayerKey) {
        let (maps, gpu) = (view_data.drawn().clone(), cx.session.gpu().clone());
        if maps.shape().c > Glance::MOST_MAPS {
            self.glance = Some(Err(format!("That needs at most {} maps", Glance::MOST_MAPS)));
            return;
        }
        let earlier = self.glancing.answer().filter(|((own, _), _)| *own == key);
        let earlier = earlier.and_then(|(_, glance)| glance.clone().ok());
        let earlier = earlier.filter(|_| view_data.request.is_moving);
        let work = move || {
            let maps = Glance::read(&maps.value, maps.image, &gpu).map_err(|it| it.to_string())?;
            Ok(Arc::new(Glance::new(maps, earlier.as_deref())))
        };
        let answer = self.glancing.get(&cx.ctx, (key.clone(), view_data.serial), work);
        self.glance = answer.filter(|((own, _), _)| *own == key).map(|(_, glance)| {
            let glance = glance.clone()?;
            let face = MapFace::single("", Some(glance.picture.clone()));
            Ok((glance, face))
        });
    }
}
