//! Scenes of earlier versions. Each migration writes out the defaults that a scene relied on.

use super::{Layer, LayerId, NetworkChoice, SceneFile, Weights};
use crate::model::import::Normalize;
use crate::source::{self, Axes, Fit, Interpolation, Source};

/// The keys that version 1 had in `network`.
#[derive(Clone, Copy, Default)]
pub(super) struct EarlyIntake {
    pub normalize: Option<Normalize>,
    pub fixed_size: Option<[usize; 2]>,
}

pub(super) fn from_version_1(file: &mut SceneFile, intake: EarlyIntake) {
    if let Some(choice) = &mut file.scene.network {
        intake_of_version_1(choice, intake);
    }
    // Every layer adapted. Whether it has to depends on its input, which is not read here.
    let may_misfit =
        |layer: &Layer| matches!(layer.weights, Weights::Custom(_)) || layer.bias.len() > 1;
    for layer in &mut file.scene.layers {
        layer.adapt = may_misfit(layer);
    }
    file.scene.axes = file.scene.axes.or_else(|| axes_of_version_1(&file.scene.source));
    // Every tensor's maps were along its second axis.
    for edit in file.scene.network.iter_mut().flat_map(|choice| choice.edits.values_mut()) {
        edit.channels_first = !edit.silenced.is_empty();
    }
    // A scene had one sort of layers, so a number was enough.
    if let (Some(_), LayerId::HandBuilt(number)) = (&file.scene.network, file.view.layer) {
        file.view.layer = LayerId::Trained(number);
    }
}

/// A picture was stretched to a fixed size and never cropped, and only timm's own files were asked
/// how it goes in.
fn intake_of_version_1(choice: &mut NetworkChoice, early: EarlyIntake) {
    let (intake, is_onnx) = (&mut choice.intake, choice.model.is_onnx());
    // A scene that was written by hand may not say that its model has a fixed size.
    let is_fixed = early.fixed_size.is_some()
        || (is_onnx && choice.model.model().is_ok_and(|model| model.fixed_size().is_some()));
    intake.fit = Some(if is_fixed { Fit::Stretch } else { Fit::None });
    intake.crop = is_fixed.then_some(1.0);
    intake.interpolation = is_fixed.then_some(Interpolation::Unrounded);
    intake.normalize = early.normalize.or(is_onnx.then_some(Normalize::Imagenet));
    intake.bgr = is_onnx.then_some(false);
}

/// An array's shape alone decided. A folder's arrays have one word for all, so they must agree.
fn axes_of_version_1(source: &Source) -> Option<Axes> {
    let Source::File(path) = source else { return None };
    let arrays = match source::files_in(path) {
        Ok(files) => files.into_iter().filter(|file| source::is_named_as_array(file)).collect(),
        Err(_) => vec![path.clone()],
    };
    let mut orders = arrays.iter().filter_map(|path| source::array_dims(path).ok()?).map(|dims| {
        let is_channels_last = matches!(dims[..], [.., h, w, 3 | 4] if h > 16 && w > 16);
        Axes::possible(&dims, false)
            .into_iter()
            .find(|it| it.is_channels_last() == is_channels_last)
    });
    let first = orders.next()?;
    first.filter(|_| orders.all(|other| other == first))
}
