//! Layers that `check` has to build on purpose: large ones, and those that `requires` asks for.

use serde_json::Value;

use super::Kernels;

/// With 1×1 filters, so that a large layer is quick.
fn direct_with(old: &str, new: &str) -> Kernels {
    let kernels = Kernels::with("direct.wgsl", old, new);
    kernels.edit("direct.toml", "takes = \"grouped\"", "requires = [\"KH * KW * N == 1\"]");
    kernels
}

#[test]
fn a_map_number_of_eight_bits_is_found_and_shrunk() {
    let failure =
        direct_with("weights[((map *", "weights[(((map & 255) *").failure("direct.toml --cases 4");
    assert_eq!(failure["smallest"], "input 1×1×1×1, 1×1 convolution, 257 maps");
}

#[test]
fn a_sum_that_stops_at_4096_terms_is_found_and_shrunk() {
    let failure = direct_with("c < depth", "c < min(depth, 4096)").failure("direct.toml --cases 8");
    assert_eq!(failure["smallest"], "input 1×4097×1×1, 1×1 convolution, 1 map");
}

#[test]
fn a_pixel_number_of_sixteen_bits_is_found() {
    let cut = "if pixel.y * sizes.output_size.x + pixel.x > 65535 { return; }\n    let image =";
    let failure = direct_with("let image =", cut).failure("direct.toml --cases 12");
    assert_eq!(failure["symptoms"][0]["kind"], "wrong-values", "{failure:#}");
}

#[test]
fn layers_are_built_to_meet_conditions_that_chance_would_not() {
    let conditions = [
        (r#""C % 64 == 0", "O % 64 == 0", "G == 1""#, 64, 64),
        (r#""KH == 11 and KW == 11 and SH == 4 and C == 3", "OW % 16 == 0""#, 1, 363),
        (r#""G == 5", "PT == 6", "O > 70", "C * KH * KW == 100""#, 75, 20),
    ];
    for (requires, maps, terms) in conditions {
        let kernels =
            Kernels::with("direct.toml", "takes =", &format!("requires = [{requires}]\ntakes ="));
        let report: Value =
            serde_json::from_str(&kernels.run("check direct.toml --cases 3 --json").succeeds())
                .unwrap();
        let tested = |name: &str| report["tested"][name].as_u64().unwrap();
        assert!(tested("maps") >= maps && tested("terms") >= terms, "{requires}: {report}");
    }
}

#[test]
fn a_description_with_writer_formulas_still_opens() {
    let writer = "writer = [\"x\", \"y\", \"n * O + c\"]\ninvocations =";
    Kernels::with("direct.toml", "invocations =", writer).passes("direct.toml", 1);
}
