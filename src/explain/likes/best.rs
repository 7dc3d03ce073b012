//! Each map's strongest patches among the pictures seen so far.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Footprint;
use crate::math::tensor::{Frame, Rgb8, Tensor};

pub const USUAL_HITS: usize = 9;
/// All the patches of a layer together take at most this, however many pictures there are.
const MOST_BYTES: usize = 36 << 20;
const LARGEST_PATCH: usize = 128;

/// Where a map is largest in one picture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hit {
    pub file: Arc<str>,
    /// The picture's place in its source.
    pub position: usize,
    #[serde(with = "bits")]
    pub value: f32,
    /// The map's row and column.
    pub at: [usize; 2],
    /// `None` if the map was zero all over, since then no place is its own.
    #[serde(skip)]
    pub patch: Option<Arc<Rgb8>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Best {
    /// For each map, the strongest first. Of equals, the earlier picture wins.
    pub hits: Vec<Vec<Hit>>,
    pub pictures: usize,
    /// What was said of the files in reading them.
    pub notes: Vec<String>,
    pub skipped: usize,
    pub most_hits: usize,
    has_answered: Vec<bool>,
}

/// One picture, with the layer's maps of it.
pub struct Sighting<'a> {
    /// A map keeps only its strongest hit among pictures of the same name.
    pub name: &'a str,
    pub position: usize,
    pub frame: &'a Frame,
    pub maps: &'a Tensor,
    pub image: usize,
    pub footprint: &'a Footprint,
}

impl Best {
    pub fn new(maps: usize, most_hits: usize) -> Self {
        let (hits, has_answered) = (vec![Vec::new(); maps], vec![false; maps]);
        Self { hits, pictures: 0, notes: Vec::new(), skipped: 0, has_answered, most_hits }
    }

    /// # Panics
    /// If it has another number of maps.
    pub fn add(&mut self, sighting: &Sighting) {
        let Sighting { name, position, frame, maps, image, footprint } = *sighting;
        assert_eq!(maps.shape().c, self.hits.len());
        let (most, file, width) = (self.most_hits, Arc::<str>::from(name), maps.shape().w);
        let side = (MOST_BYTES / 3 / most / self.hits.len()).isqrt().clamp(1, LARGEST_PATCH);
        let each = self.hits.par_iter_mut().zip(&mut self.has_answered).enumerate();
        each.with_min_len(16).for_each(|(map, (hits, has_answered))| {
            let plane = maps.plane(image, map);
            let answers = plane.iter().any(|&value| value != 0.0);
            *has_answered |= answers;
            let value = plane.iter().copied().fold(f32::NEG_INFINITY, f32::max);
            let rank = hits.partition_point(|hit| hit.value >= value);
            if rank >= most || hits[..rank].iter().any(|hit| hit.file == file) {
                return;
            }
            // There is none where every value is NaN.
            let Some(place) = plane.iter().position(|&own| own == value) else { return };
            let at = [place / width, place % width];
            let patch = answers.then(|| Arc::new(footprint.patch(frame, image, at, side)));
            hits.retain(|hit| hit.file != file);
            hits.insert(rank, Hit { file: file.clone(), position, value, at, patch });
            hits.truncate(most);
        });
        self.pictures += 1;
    }

    /// Whether it was zero everywhere in every picture.
    pub fn is_dead(&self, map: usize) -> bool {
        self.pictures > 0 && self.has_answered.get(map) == Some(&false)
    }
}

/// JSON has no infinity.
mod bits {
    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(value: &f32, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_u32(value.to_bits())
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(given: D) -> Result<f32, D::Error> {
        u32::deserialize(given).map(f32::from_bits)
    }
}
