//! Files that are handed over for a diagnosis, each of which finds its own part.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Session;
use super::axes::Handed;
use crate::base::progress::Progress;
use crate::diagnose::{Dump, MOST_OFFERS, Offer, Part, cast};
use crate::math::tensor::{Array, Shape};
use crate::model::scene::debugging::{Against, Tab};
use crate::model::scene::{Layer, LayerId, Workspace};
use crate::source::{self, Source};

#[derive(Default)]
pub struct Offers {
    pub files: Vec<Offer>,
    /// Counts the times that the dumps were to be read anew.
    pub readings: u64,
    /// The layer as the files left it.
    layer: Option<Layer>,
}

impl Offers {
    /// The file that the layer's weights or bias came from, unless they have been edited since.
    pub fn source_of(&self, part: Part, layer: Option<&Layer>) -> Option<&Path> {
        let (then, now) = self.layer.as_ref().zip(layer)?;
        let is_kept =
            if part == Part::Bias { then.bias == now.bias } else { then.weights == now.weights };
        Some(&holder(&self.files, part).filter(|_| is_kept)?.path)
    }
}

fn holder(files: &[Offer], part: Part) -> Option<&Offer> {
    files.iter().find(|offer| offer.part == Some(part))
}

impl Session {
    /// Opens files that came together. In Debug, tensors among them make them a case to diagnose.
    pub(super) fn open_all(&mut self, paths: Vec<PathBuf>) {
        let is_case = Offer::make_a_case(&paths, self.view.workspace == Workspace::Debug);
        let (offered, others): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| is_case && Offer::could_be(path));
        others.into_iter().for_each(|path| self.open(path));
        if is_case {
            self.offer(offered, None);
        }
    }

    /// Casts these files together with the earlier ones. `chosen` is the user's word on them.
    pub(super) fn offer(&mut self, paths: Vec<PathBuf>, chosen: Option<Part>) {
        let mut files = self.offers.files.clone();
        let (layer, input) = self.layer().unwrap_or_default();
        let input = input.unwrap_or(Shape::new(1, 3, 512, 512));
        let maps = layer.output(input).unwrap_or(input).c;
        let source = self.scene.source.clone();
        let work = move |_: &Progress| {
            ensure!(
                paths.len() <= MOST_OFFERS,
                "a diagnosis takes at most {MOST_OFFERS} files at once"
            );
            let round = files.last().map_or(0, |offer| offer.round + 1);
            for path in &paths {
                let offer = Offer::read(path, round, chosen)?;
                files.retain(|other| other.path != offer.path);
                files.push(offer);
            }
            files.sort_by_key(|offer| (offer.round, offer.part.is_some()));
            while files.len() > MOST_OFFERS {
                files.remove(
                    files.iter().position(|o| o.part.is_none() && o.round < round).unwrap_or(0),
                );
            }
            let before = files.clone();
            cast(&mut files, input, maps);
            let is_new = |part| {
                let offer = holder(&files, part);
                offer.is_some_and(|offer| {
                    offer.round == round
                        || holder(&before, part).is_none_or(|old| old.path != offer.path)
                })
            };
            let news: Vec<_> = <Part as strum::VariantArray>::VARIANTS
                .iter()
                .copied()
                .filter(|&part| is_new(part))
                .collect();
            // Weights that did not fit the old input get another try on a new one.
            let array = |part| {
                let offer = holder(&files, part)
                    .filter(|_| news.contains(&part) || news.contains(&Part::Input));
                offer.map(|offer| source::read_array(&offer.path)).transpose()
            };
            let weights = array(Part::Weights)?.map(|weights| Handed {
                weights,
                source_dims: match holder(&files, Part::Input).filter(|_| is_new(Part::Input)) {
                    Some(input) => input.dims.clone(),
                    None => source.array_dims().unwrap_or_default(),
                },
                // One that cannot be read is reported by the diagnosis.
                dump: holder(&files, Part::Dump).and_then(|dump| Dump::read(&dump.path).ok()),
            });
            let arrays = (weights, array(Part::Bias)?);
            Ok((files, news, arrays))
        };
        self.tasks.spawn("Opening", super::Effect::Edit, work, |session, (files, news, arrays)| {
            let (weights, bias) = arrays;
            session.offers.files = files;
            session.notice = None;
            session.take_dumps(&news);
            if let Err(error) = session.take_operands(&news, weights, bias) {
                session.complain(error);
            }
        });
    }

    fn take_dumps(&mut self, news: &[Part]) {
        let (files, debug) = (&self.offers.files, &mut self.view.debug);
        let new = |part| holder(files, part).filter(|_| news.contains(&part));
        let case = &mut debug.case;
        // A file that has taken another part is no dump any more.
        for (slot, part) in [(&mut case.dump, Part::Dump), (&mut case.other, Part::Other)] {
            slot.take_if(|path| {
                files.iter().any(|o| o.path == *path && o.part.is_some_and(|other| other != part))
            });
            *slot = new(part).map(|offer| offer.path.clone()).or(slot.take());
        }
        if let Some(dump) = new(Part::Dump) {
            let shape =
                dump.shape.filter(|_| dump.dims.as_ref().is_some_and(|dims| dims.len() > 1));
            case.shape = shape.or(case.shape);
        }
        if holder(files, Part::Weights).is_some()
            && news.iter().any(|&part| part != Part::Dump && part != Part::Other)
        {
            case.against = Against::Reference;
        } else if news.contains(&Part::Other) {
            case.against = Against::Other;
        }
        if !news.contains(&Part::Input) || case.dump.is_some() {
            (self.view.workspace, debug.tab) = (Workspace::Debug, Tab::Diagnose);
        }
        self.offers.readings += 1;
    }

    fn take_operands(
        &mut self,
        news: &[Part],
        weights: Option<Handed>,
        bias: Option<Array>,
    ) -> Result<()> {
        // Weights from a file make a case of their own, which a trained layer cannot be.
        if weights.is_some() && self.view.layer.hand_built().is_none() {
            self.close_model();
            self.keep_selection_in_range();
        }
        let files = self.offers.files.clone();
        let mut input = self.layer().and_then(|(_, input)| input);
        if let Some(offer) = holder(&files, Part::Input).filter(|_| news.contains(&Part::Input)) {
            let shape = offer.shape.with_context(|| {
                format!("{} has no shape, so it cannot be the input", offer.path.display())
            })?;
            let source = Source::File(offer.path.clone());
            if self.scene.source != source {
                (self.scene.source, self.scene.axes, self.scene.resize) = (source, None, None);
            }
            self.view.full_size = true;
            if self.scene.network.is_none() {
                self.select_layer(LayerId::HandBuilt(0));
                input = Some(shape);
            }
        }
        if weights.is_none() && bias.is_none() {
            return Ok(());
        }
        if self.layer().is_none() {
            self.add_layer(Layer::default());
            input = input.or(self.inputs().first().copied());
        }
        let input = input.context("fix the layers before this one first")?;
        let name = |part| {
            holder(&files, part).map_or(String::new(), |offer| offer.path.display().to_string())
        };
        let channels = match weights {
            Some(weights) => {
                self.fill_layer(weights, input).with_context(|| name(Part::Weights))?
            }
            None => input.c,
        };
        let (mut layer, _) = self.layer().context("select a layer to take this bias")?;
        if let Some(values) = bias.map(Array::into_floats) {
            let maps = layer.weights_shape(channels)?.n;
            ensure!(
                values.len() == maps,
                "{}: it has {} values for {maps} filters",
                name(Part::Bias),
                values.len()
            );
            ensure!(
                values.iter().all(|value| value.is_finite()),
                "{}: a bias must be finite",
                name(Part::Bias)
            );
            layer.bias = values;
        }
        self.set_layer(self.controlled_layer(), layer.clone())?;
        self.offers.layer = Some(layer);
        Ok(())
    }

    /// Gives the selected layer all its weights. Returns the channels that its input then has.
    fn fill_layer(&mut self, handed: Handed, input: Shape) -> Result<usize> {
        let settled = self.settle_axes(&handed, input)?;
        let (mut layer, _) = self.layer().context("select a layer to take these weights")?;
        let channels = settled.input.c;
        settled.set_weights(&mut layer, settled.arrange(handed.weights)?)?;
        self.set_layer(self.controlled_layer(), layer)?;
        let notes = self.adopt_axes(settled);
        if !notes.is_empty() {
            self.tell(notes.trim());
        }
        Ok(channels)
    }
}
