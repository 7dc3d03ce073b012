//! The chart of the race: time, memory and operations of each kernel.

use egui::{Align, Rect, pos2, vec2};

use super::facts::tell_layer;
use super::kind::{Diagram, DiagramKind, Prepared, Setup};
use crate::compute::kernel::Kernel;
use crate::draw::display::number;
use crate::learn::control::Control;
use crate::learn::example::Example;
use crate::learn::figure::{Face, Mark, Text};
use crate::learn::race::{Finish, Race};
use crate::learn::stage::Stage;
use crate::math::conv::Padding;

const PITCH: f32 = 38.0;
/// The left end and the length of each column's longest bar.
const COLUMNS: [(f32, f32); 3] = [(170.0, 230.0), (490.0, 120.0), (700.0, 120.0)];

pub(super) const RACE: DiagramKind = DiagramKind {
    hides: &[
        Control::Input,
        Control::Patch,
        Control::Weights,
        Control::Bias,
        Control::Activation,
        Control::Kernel,
    ],
    plays_through: true,
    is_timed: true,
    usual: |setting| {
        (setting.channels, setting.layer.maps, setting.layer.pad) = (16, 16, Padding::Same);
    },
    ..DiagramKind::new("race", "race", prepare)
};

fn prepare(setup: &mut Setup) -> Prepared {
    let race = Race::run(&setup.bench, setup.exercise, &setup.example.conv, setup.frame)?;
    setup.set_origin_to_crop(race.conv.input());
    Ok(Box::new(race))
}

fn runners(race: &Race) -> impl Iterator<Item = (&Kernel, Finish)> {
    race.lanes.iter().filter_map(|(kernel, finish)| Some((kernel, *finish.as_ref().ok()?)))
}

impl Diagram for Race {
    /// A beat for each kernel that ran.
    fn beats(&self, _: &Example) -> usize {
        runners(self).count()
    }

    fn draw(&self, stage: &mut Stage, _: &Example) {
        let (colours, moment, macs) = (stage.colours, stage.moment, self.conv.macs());
        // The whole of each bar, and the part of it that is the im2col matrix.
        let bars = |finish: Finish| {
            [
                (finish.time.as_secs_f64(), 0.0),
                (finish.bytes as f64, finish.matrix_bytes as f64),
                ((macs + finish.copies) as f64, finish.copies as f64),
            ]
        };
        let longest = [0, 1, 2].map(|i| {
            runners(self)
                .fold(f64::MIN_POSITIVE, |longest, (_, finish)| longest.max(bars(finish)[i].0))
        });
        let fastest =
            runners(self).min_by_key(|(_, finish)| finish.time).expect("auto takes every layer");
        for ((left, _), name) in COLUMNS.into_iter().zip(["time", "memory", "operations"]) {
            stage.label(pos2(left, -PITCH + 4.0), Align::Min, 15.0, &format!("<b:{name}>"));
        }
        let mut beat = 0;
        for (i, (kernel, finish)) in self.lanes.iter().enumerate() {
            let y = PITCH * i as f32;
            let lane = Rect::from_min_max(pos2(0.0, y - 17.0), pos2(900.0, y + 17.0));
            stage.fill(lane, 6.0, colours.panel);
            stage.label(
                pos2(12.0, y),
                Align::Min,
                14.0,
                &format!("<{}:{kernel}>", if finish.is_ok() { 'b' } else { 'w' }),
            );
            let finish = match finish {
                Ok(finish) => *finish,
                Err(reason) => {
                    let text = Text::plain(reason, colours.weak, Face::Regular);
                    stage.marks.push(Mark::Label {
                        at: pos2(COLUMNS[0].0, y),
                        align: Align::Min,
                        size: text.size_within(13.0, 720.0),
                        text,
                    });
                    continue;
                }
            };
            let grown = if beat == moment.beat {
                moment.flown(0, 1)
            } else {
                f32::from(beat < moment.beat)
            };
            stage.outline((beat == moment.beat).then_some(lane), 1.5, colours.accent);
            let values = [
                number::time(finish.time),
                format!("{} MB", number::significant(finish.bytes as f64 * 1e-6, 2)),
                number::count(macs + finish.copies),
            ];
            for (column, ((left, length), (whole, matrix))) in
                COLUMNS.into_iter().zip(bars(finish)).enumerate().filter(|_| grown > 0.0)
            {
                let [whole, matrix] =
                    [whole, matrix].map(|value| grown * length * (value / longest[column]) as f32);
                let bar = Rect::from_min_size(pos2(left, y - 9.0), vec2(whole.max(1.5), 18.0));
                stage.fill(
                    bar,
                    3.0,
                    if column == 0 { colours.accent } else { stage.tint(colours.weak, 0.75) },
                );
                if matrix > 0.0 {
                    stage.fill(bar.with_min_x(bar.right() - matrix.max(1.5)), 3.0, colours.input);
                }
                if moment.has_done(beat) {
                    stage.label(
                        bar.right_center() + vec2(7.0, 0.0),
                        Align::Min,
                        13.0,
                        &values[column],
                    );
                }
            }
            beat += 1;
        }
        let bottom = PITCH * self.lanes.len() as f32;
        stage.claim(Rect::from_min_max(pos2(0.0, -PITCH - 8.0), pos2(900.0, bottom)));
        let (input, size) = (self.conv.input(), self.conv.weights().shape());
        let note = format!(
            "<w:{} to {} maps, {} × {}, on {}.>  <i:■ the im2col matrix’s share>",
            number::shape(input),
            size.n,
            size.h,
            size.w,
            self.device.replace(['<', '>'], "")
        );
        stage.label_within(pos2(450.0, bottom), 13.0, 900.0, &note);

        tell_layer(stage, &self.conv);
        let (kernel, finish) = runners(self).nth(moment.beat).unwrap_or(fastest);
        stage.fact("kernel", kernel);
        stage.result("time", number::time(finish.time));
        stage.fact("stores", finish.copies > 0);
        stage.facts.set_count("operations", macs + finish.copies);
        let rate = number::count((macs as f64 / finish.time.as_secs_f64()) as usize);
        let standing = match kernel == fastest.0 {
            true => "the fastest here".into(),
            false => format!(
                "{}× the time of {}",
                number::significant(finish.time.div_duration_f64(fastest.1.time), 2),
                fastest.0
            ),
        };
        stage.answer(format!("<b:{kernel}> does {rate} multiply-adds a second: {standing}"));
    }
}
