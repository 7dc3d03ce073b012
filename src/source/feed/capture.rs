//! Runs a camera for as long as frames are wanted, and no longer.

use std::time::{Duration, Instant};

use super::state::Shared;
use crate::math::tensor::{Frame, Rgb8};
use crate::source::camera::Stream;
use crate::source::clip::Shot;
use crate::source::{CameraChoice, CameraError, FeedSize, SourceError, Surround};

/// How soon a pause or a drop is noticed while no frame comes.
const POLL: Duration = Duration::from_millis(100);
const LONGEST_SILENCE: Duration = Duration::from_secs(8);

/// Returns when the feed is dropped.
pub(super) fn capture(choice: CameraChoice, size: FeedSize, shared: &Shared) {
    shared.change(|state| state.go_live(true));
    let mut mirrored = choice.mirror;
    while let Some(state) =
        shared.wait(None, |state| state.wants_frame() || state.mirror != mirrored)
    {
        let (wants_frame, paused_frame) = (state.wants_frame(), state.status.frame.clone());
        let surround = state.status.surround.clone();
        drop(state);
        if !wants_frame {
            mirrored = !mirrored;
            if let Some(Frame::Rgb8(picture)) = paused_frame {
                let flipped = mirror(Rgb8::clone(&picture));
                let surround = surround.map(|own| {
                    let picture = mirror(own.picture.clone());
                    Surround { picture, placement: own.placement.mirrored() }.into()
                });
                shared.change(|state| {
                    (state.status.frame, state.status.surround) = (Some(flipped.into()), surround);
                });
            }
        } else if let Err(error) = stream(choice, size, shared, &mut mirrored) {
            shared.change(|state| {
                (state.play, state.sought) = (Some(false), None);
                state.show(Err(error));
            });
        }
    }
}

/// `mirrored` follows the frame on show.
fn stream(
    choice: CameraChoice,
    size: FeedSize,
    shared: &Shared,
    mirrored: &mut bool,
) -> Result<(), SourceError> {
    let failed = |cause| SourceError::Camera { index: choice.index, cause };
    let mut stream = Stream::open(choice).map_err(failed)?;
    let mut last_frame = Instant::now();
    loop {
        let picture = stream.next_frame(POLL).map_err(failed)?;
        let flip = match shared.lock() {
            state if state.closed || !state.wants_frame() => return Ok(()),
            state => state.mirror,
        };
        match picture {
            Some(picture) => {
                let shot = Shot::live(if flip { mirror(picture) } else { picture }, size)?;
                last_frame = Instant::now();
                shared.change(|state| {
                    if state.wants_frame() {
                        (state.sought, *mirrored) = (None, flip);
                        state.show(Ok(shot));
                    }
                });
            }
            None if last_frame.elapsed() > LONGEST_SILENCE => {
                return Err(failed(CameraError::Silent));
            }
            None => {}
        }
    }
}

fn mirror(mut picture: Rgb8) -> Rgb8 {
    picture.bytes.as_chunks_mut::<3>().0.chunks_mut(picture.width).for_each(<[_]>::reverse);
    picture
}
