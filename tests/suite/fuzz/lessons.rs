use convscope::compute::engine::{Engine, RunMode};
use convscope::learn::{Lesson, Moment, Page, Place, Worked};
use convscope::math::tensor::{Frame, Precision, Shape, Tensor};
use convscope::model::scene::Bookmark;

use super::{files_in, fuzz, texts, written};
use crate::fixture::gpu;
use crate::mutation;

/// What a teacher may add to any step.
const EXTRAS: [&str; 5] = [
    "",
    "setting = { patch = [4, 5], stride = [2, 1], dilation = [1, 2], pad = [1, 0, 1, 2] }\n",
    "setting = { channels = 2, maps = 4, groups = 2, size = [2, 3], bias = [1] }\n",
    "input = '1 2 3 4; 5 6 7 8; 9 0 1 2'\nfilter = '1 -1; 0.5 2'\n",
    "input = [[[1, 2, 3]], [[4, 5, 6]]]\ncode = \"> y = 1\"\ncontrols = ['size']\n",
];

#[test]
fn lesson_files() {
    let folders = ["assets/lessons", "examples/lessons"].map(Into::into);
    let lessons = texts(&files_in(&folders, |name| name.ends_with(".toml")));
    // Each step with its lesson's heading, so that the damage is to what is drawn.
    let steps = lessons.iter().flat_map(|lesson| {
        let (heading, steps) = lesson.split_once("[[steps]]\n").unwrap();
        steps.split("[[steps]]\n").map(move |step| [heading, "[[steps]]\n", step].concat())
    });
    let steps = Vec::from_iter(steps);
    let frame = Frame::from(Tensor::random(Shape::new(1, 3, 14, 15), 1));
    let mut page = None;
    fuzz(150, |folder, rng| {
        let (step, extra) = (rng.choice(&steps).unwrap(), rng.choice(EXTRAS).unwrap());
        let extra = if step.contains("\nsetting") { "" } else { extra };
        let text = step.replacen("[[steps]]\n", &format!("[[steps]]\n{extra}"), 1);
        let path = written(folder.join("l.toml"), mutation::text(&text, &steps, rng));
        let mut bookmark = Bookmark::default();
        Place::open_own(Lesson::read(&path)?, &mut bookmark);
        let place = Place::of(&bookmark);
        if place.step().diagram.is_timed {
            return Ok(());
        }
        let exercise = place.exercise(&bookmark, Precision::F32, frame.shape());
        let worked = Worked::new(&mut Engine::new(gpu(), RunMode::Once), &place, exercise, &frame)?;
        let page = page.get_or_insert_with(|| Page::new(egui::Theme::Dark, false));
        for share in [0.0, rng.f32(), 1.0] {
            worked.figure(page, Moment::at(share * worked.beats() as f32, worked.beats()), None);
        }
        Ok(())
    });
}
