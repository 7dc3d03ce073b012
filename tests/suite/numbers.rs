//! Printed numbers, read back.

use convscope::draw::display::number;

fn read(text: &str) -> f64 {
    text.replace('−', "-").parse().unwrap_or_else(|_| panic!("'{text}' is no number"))
}

#[test]
fn cells_keep_the_order_of_their_values_and_are_right_to_their_last_digit() {
    let cells = [0.005, 0.006, 0.014, 0.05, -0.000_51].map(|value| number::fitted(value, 4));
    assert_eq!(cells, [".005", ".006", ".014", "0.05", "−5e−4"]);

    let mut rng = fastrand::Rng::with_seed(1);
    let mut values: Vec<_> = (0..20_000).map(|_| 10f32.powf(16.0 * rng.f32() - 8.0)).collect();
    values.sort_by(f32::total_cmp);
    for width in 4..=6 {
        let mut last = 0.0;
        for &value in &values {
            let text = number::fitted(value, width);
            let (shown, value) = (read(&text), f64::from(value));
            assert!(shown >= last && text.chars().count() <= width, "{value} is {text}");
            // Half a unit of the first digit at worst, and of the second where two fit anywhere.
            let unit = 10f64.powf(value.log10().floor() - if width == 6 { 1.0 } else { 0.0 });
            assert!((shown - value).abs() <= 0.5001 * unit, "{value} is {text}");
            last = shown;
        }
    }
}

#[test]
fn the_ends_of_a_range_show_their_distance() {
    let ranges = [[-3.94, 2.06], [0.9912, 0.9944], [1000.2, 1000.6], [0.25, 0.25]];
    let texts = ["−3.9 to 2.1", "0.9912 to 0.9944", "1000.2 to 1000.6", "all 0.25"];
    assert_eq!(ranges.map(number::range), texts);
    for value in [1e-20f32, 1.0, 3e30] {
        let [low, high] = number::ends([value, value.next_up()], 2);
        assert!(read(&low) < read(&high), "{low} to {high}");
    }
}

#[test]
fn only_none_and_all_read_as_such() {
    let texts = [0.0, 0.0002, 0.007, 0.98, 0.9998, 1.0].map(number::percent);
    assert_eq!(texts, ["0%", "<0.1%", "0.7%", "98%", ">99.9%", "100%"]);
}
