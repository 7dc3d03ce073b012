//! A scene's input, read at full size.

use anyhow::{Context, Result};

use super::Tell;
use crate::math::tensor::{Array, Frame, Shape};
use crate::model::scene::{AxesError, InputDims, Known, Scene, SceneFile, Settled};
use crate::source::{self, Axes, FeedOptions, FeedSize, Framing, Reading, Source};

/// Scaling to fewer pixels takes less time than reading the source twice might.
const SLOW_TO_SCALE: usize = 1 << 23;

/// A scene's input. An array waits as it was stored until its axes are settled.
pub enum Input {
    Array(Array),
    Frame(Frame),
    /// A frame that will take seconds to scale. It waits, so that the work can be refused first.
    Large {
        shape: Shape,
        position: usize,
    },
}

impl Input {
    pub fn read(file: &SceneFile, tell: Tell) -> Result<Self> {
        let source = &file.scene.source;
        if let Source::File(path) = source
            && source.is_tensor()
        {
            return Ok(Self::Array(source::read_array(path)?));
        }
        let (options, position) = (file.scene.feed_options(), file.view.frame);
        if let FeedSize::Exactly([h, w]) = options.size
            && h.saturating_mul(w) >= SLOW_TO_SCALE
        {
            // One pixel of it tells the number of images and channels.
            let one_pixel = FeedOptions { size: FeedSize::Exactly([1, 1]), ..options };
            let shape = Shape { h, w, ..source.frame(one_pixel, position)?.frame.shape() };
            return Ok(Self::Large { shape, position });
        }
        let frame = read_frame(&file.scene, options, position, tell)?;
        if let FeedSize::Framed(Framing { fit, multiple, size, .. }) = options.size {
            let (Shape { h, w, .. }, done) = (frame.shape(), fit.participle());
            let why = match size {
                None if multiple > 1 => format!(", since the model takes multiples of {multiple}"),
                _ => String::new(),
            };
            tell(format!("{}: {done} to {h}×{w}{why}; --fit chooses", source.title()));
        }
        Ok(Self::Frame(frame))
    }

    /// The same, where no more is known of it than its scene says.
    pub fn read_and_settle(file: &mut SceneFile, tell: Tell) -> Result<Self> {
        let input = Self::read(file, tell)?;
        let settled = file.scene.settle(&input.dims());
        adopt(&mut file.scene, settled, "", tell)?;
        Ok(input)
    }

    pub fn dims(&self) -> InputDims {
        match self {
            Self::Array(array) => InputDims::Stored(array.dims.clone()),
            Self::Frame(frame) => InputDims::Fixed(frame.shape()),
            Self::Large { shape, .. } => InputDims::Fixed(*shape),
        }
    }

    /// Of the frame that [`Self::into_frame`] will give.
    pub fn shape(&self, scene: &Scene) -> Result<Shape> {
        let shape = match self {
            Self::Array(array) => Axes::shape(scene.axes, &array.dims)?,
            Self::Frame(frame) => return Ok(frame.shape()),
            Self::Large { shape, .. } => *shape,
        };
        let [h, w] = scene.feed_options().size.of(shape)?;
        Ok(Shape { h, w, ..shape })
    }

    /// Under the axes that have been settled in `scene`, at its size and with its paint.
    pub fn into_frame(self, scene: &Scene, tell: Tell) -> Result<Frame> {
        Ok(scene.painted(match self {
            Self::Frame(frame) => frame,
            Self::Large { position, .. } => {
                read_frame(scene, scene.feed_options(), position, tell)?
            }
            Self::Array(array) => {
                let tensor = array.into_tensor(scene.axes).with_context(|| scene.source.title())?;
                scene.feed_options().size.apply(tensor.into(), false)?.0
            }
        }))
    }
}

/// The input at full size, where no more is known of it than its scene says.
pub fn read_input(file: &mut SceneFile, tell: Tell) -> Result<Frame> {
    Input::read_and_settle(file, tell)?.into_frame(&file.scene, tell)
}

fn read_frame(scene: &Scene, options: FeedOptions, position: usize, tell: Tell) -> Result<Frame> {
    let Reading { frame, note } = scene.source.frame(options, position)?;
    if let Some(note) = note {
        tell(format!("{}: {note}", scene.source.title()));
    }
    Ok(frame)
}

/// Settles the axes from `known` and the scene's own word, and keeps the input's in `scene`.
pub(super) fn settle(
    scene: &mut Scene,
    known: Known,
    weights_name: &str,
    tell: Tell,
) -> Result<Settled> {
    let settled = Known { axes: scene.axes, resize: scene.resize, ..known }.settle();
    adopt(scene, settled, weights_name, tell)
}

/// Also tells of any reading but the documented one.
fn adopt(
    scene: &mut Scene,
    settled: Result<Settled, AxesError>,
    weights_name: &str,
    tell: Tell,
) -> Result<Settled> {
    let title = scene.source.title();
    let settled = match settled {
        Err(error @ AxesError::Input(_)) => return Err(error).context(title),
        settled => settled.with_context(|| format!("--weights {weights_name}"))?,
    };
    for (name, note) in [(&*title, &settled.input_note), (weights_name, &settled.weights_note)] {
        if let Some(note) = note {
            tell(format!("{name}: {note}"));
        }
    }
    scene.axes = settled.axes.or(scene.axes);
    Ok(settled)
}
