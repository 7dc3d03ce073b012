//! Nothing on a page is clipped or overlaps, as the window's own fonts set it.

use convscope::draw::display::theme;
use convscope::learn::figure::Mark;
use convscope::learn::{Figure, Moment, Page, Place, Worked};
use convscope::math::conv::Padding;
use convscope::model::scene::{Bookmark, Changes};
use convscope::source::Sample;
use egui::{Align, Align2, Pos2, Rect};
use fastrand::Rng;

use super::{noise, page, quick_steps, random_bookmark, work};

struct Proofreader {
    ctx: egui::Context,
    faults: Vec<String>,
}

impl Proofreader {
    fn new() -> Self {
        let ctx = egui::Context::default();
        theme::install(&ctx);
        ctx.run_ui(Default::default(), |_| {}).textures_delta.clear();
        Self { ctx, faults: Vec::new() }
    }

    fn read(&mut self, place: &Place, worked: &Worked, least_type: f32) {
        let last = worked.beats() - 1;
        let moments = [
            Moment { beat: last / 3, phase: Moment::ASKED },
            Moment::done(last / 2),
            Moment::done(last),
        ];
        for (moment, large_type) in
            moments.into_iter().flat_map(|moment| [(moment, false), (moment, true)])
        {
            let figure = worked.figure(&Page { asks: true, ..page(large_type) }, moment, None);
            if let Some(fault) = self.fault(&figure, least_type) {
                let setting = &worked.exercise.setting;
                let (conv, weights) = (&worked.example.conv, worked.example.conv.weights().shape());
                return self.faults.push(format!(
                    "{place}: {fault}\n    {} * {weights}, {:?} {:?} {:?}, large type {large_type}",
                    conv.input(),
                    setting.layer.stride,
                    setting.layer.dilation,
                    setting.layer.pad
                ));
            }
        }
    }

    fn fault(&self, figure: &Figure, least_type: f32) -> Option<String> {
        let (sheet, mut labels) =
            (Rect::from_min_size(Pos2::ZERO, figure.size), Vec::<(Rect, String)>::new());
        for mark in &figure.marks {
            let Mark::Label { at, align, size, text } = mark else { continue };
            let (words, job) = (text.to_string(), text.job(*size));
            let width = self.ctx.fonts_mut(|fonts| fonts.layout_job(job).size().x);
            let rect =
                Align2([*align, Align::Center]).anchor_size(*at, egui::vec2(width, 0.8 * size));
            let is_in_a_cell = |cell: Rect| cell.expand(0.5).contains_rect(rect);
            let mut cells = figure.cells.iter().map(|cell| cell.rect);
            let is_unfilled =
                words.split('{').skip(1).any(|rest| rest.starts_with(char::is_alphabetic));
            match labels.iter().find(|(other, _)| other.shrink(0.3).intersects(rect)) {
                _ if words.trim().is_empty() => continue,
                _ if is_unfilled || words.contains("<w:") => {
                    return Some(format!("'{words}' is not filled in"));
                }
                _ if !sheet.contains_rect(rect) => return Some(format!("'{words}' is clipped")),
                _ if *size < least_type => return Some(format!("'{words}' is in type of {size}")),
                Some((_, other)) => return Some(format!("'{words}' overlaps '{other}'")),
                None if cells
                    .any(|cell| cell.shrink(1.5).intersects(rect) && !is_in_a_cell(cell)) =>
                {
                    return Some(format!("'{words}' runs into a cell"));
                }
                None => labels.push((rect, words)),
            }
        }
        figure
            .cells
            .iter()
            .find(|cell| !sheet.contains_rect(cell.rect))
            .map(|cell| format!("{cell:?} is clipped"))
    }

    #[track_caller]
    fn finish(self) {
        assert!(self.faults.is_empty(), "{}", self.faults.join("\n"));
    }
}

#[test]
fn every_step_as_the_lesson_has_it_is_clean_and_legible() {
    let (mut reader, frame) = (Proofreader::new(), Sample::Astronaut.tensor().into());
    for place in Place::all() {
        let worked = work(&place, &Bookmark::default(), &frame);
        assert!(worked.beats() > 1, "{place} does not move");
        reader.read(&place, &worked, 7.5);
        if place.step().diagram.name == "race" {
            let text = worked.figure(&page(false), Moment::done(worked.beats() - 1), None).text();
            let kernels = [
                "auto",
                "packed-conv",
                "depthwise",
                "implicit-gemm",
                "implicit-gemm-local",
                "im2col-tiled",
                "im2col-rows",
            ];
            assert!(kernels.iter().all(|name| text.contains(&format!("\n{name}\n"))));
            assert_eq!(text.matches(" MB\n").count(), worked.beats(), "each runner has its bars");
        }
    }
    reader.finish();
}

#[test]
fn awkward_settings_and_tiny_sources_stay_clean() {
    let none = Changes::default;
    let awkward = [
        Changes { size: Some([1, 7]), stride: Some([3, 1]), ..none() },
        Changes { size: Some([11, 11]), pad: Some(Padding::Same), ..none() },
        Changes { dilation: Some([16, 9]), patch: Some([40, 64]), ..none() },
        Changes { channels: Some(67), maps: Some(35), ..none() },
        Changes {
            size: Some([1, 1]),
            patch: Some([1, 1]),
            pad: Some(Padding::Sides([9, 0, 0, 12])),
            ..none()
        },
    ];
    let (mut reader, mut rng) = (Proofreader::new(), Rng::with_seed(3));
    for place in quick_steps() {
        for changes in awkward.clone() {
            reader.read(
                &place,
                &work(&place, &Bookmark { changes, ..Bookmark::default() }, &noise(3, 50, 70)),
                0.0,
            );
        }
        reader.read(&place, &work(&place, &Bookmark::default(), &noise(1, 1, 2)), 0.0);
        reader.read(&place, &work(&place, &random_bookmark(&mut rng), &noise(5, 30, 9)), 0.0);
    }
    reader.finish();
}

#[test]
fn a_numbers_colour_gives_its_sign_and_large_type_enlarges_it() {
    let place = Place::named("sliding-window").unwrap();
    let worked = work(&place, &Bookmark::default(), &noise(1, 20, 20));
    // Sobel's −2 and 2, as (fill, size of type), in a window of 1280 × 720.
    let drawn = |theme, large_type, column| {
        let room = if large_type { egui::vec2(1280.0, 625.0) } else { egui::vec2(1000.0, 625.0) };
        let (page, scale) = Page::new(theme, large_type).filling(room);
        let figure = worked.figure(&page, Moment::done(0), None);
        let spot = convscope::learn::figure::Spot::Weight { map: 0, column };
        let cell = figure.cells.iter().find(|cell| cell.spot == spot).unwrap().rect;
        let found = figure.marks.windows(2).find_map(|marks| match marks {
            [Mark::Box { rect, fill, .. }, Mark::Label { size, .. }]
                if cell.contains_rect(*rect) =>
            {
                Some((*fill, size * scale))
            }
            _ => None,
        });
        found.unwrap()
    };
    for theme in [egui::Theme::Dark, egui::Theme::Light] {
        let [(below, small), (above, _)] = [3, 5].map(|column| drawn(theme, false, column));
        assert!(below.b() > below.r() + 60 && above.r() > above.b() + 60, "{below:?}, {above:?}");
        let (_, large) = drawn(theme, true, 5);
        assert!(large > 1.4 * small, "{small} became {large}");
    }
}
