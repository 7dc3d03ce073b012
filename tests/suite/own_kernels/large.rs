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

/// With an array of workgroup memory whose length is this formula.
fn direct_with_room(length: &str) -> Kernels {
    let kernels = direct_with("let image =", "if id.z == 999999 { room[0] = 1; }\n let image =");
    let room = "override ROOM: i32;\nvar<workgroup> room: array<f32, ROOM>;\noverride RELU";
    kernels.edit("direct.wgsl", "override RELU", room);
    kernels.edit("direct.toml", "constants = {", &format!("constants = {{ ROOM = \"{length}\","));
    kernels
}

#[test]
fn a_kernel_whose_formula_or_shader_breaks_only_on_a_large_layer_does_not_pass() {
    for length in ["1 if O < 257 else 1 // 0", "257 - O"] {
        let kernels = direct_with_room(length);
        kernels.passes("direct.toml", 3);
        let outcome = kernels.run("check direct.toml --cases 4");
        assert_eq!(outcome.status, Some(2), "{}", outcome.stdout);
        assert!(outcome.stderr.contains("say so in `requires`"), "{}", outcome.stderr);
    }
}

#[test]
fn a_large_layer_past_a_limit_of_the_device_is_listed() {
    let kernels = direct_with_room("1 if O < 257 else 20000");
    let said = kernels.run("check direct.toml --cases 4").succeeds();
    assert!(said.contains("It could not be tried on"), "{said}");
}

/// With `condition`, and tensors so small that only a setting can be large.
fn small_direct_with(old: &str, new: &str, condition: &str) -> Kernels {
    let kernels = Kernels::with("direct.wgsl", old, new);
    let requires = format!("requires = [\"C * O < 7 and P < 2000\", \"{condition}\"]");
    kernels.edit("direct.toml", "takes = \"grouped\"", &requires);
    kernels
}

#[test]
fn a_limit_on_the_filter_or_the_stride_is_found() {
    let smallest = |old, new, condition| {
        let failure = small_direct_with(old, new, condition).failure("direct.toml --cases 4");
        failure["smallest"].as_str().unwrap().to_owned()
    };
    let tall = smallest("ky < sizes.taps.y", "ky < min(sizes.taps.y, 11)", "N == 1");
    assert!(tall.contains("12×1 convolution"), "{tall}");
    let capped = "pixel * min(sizes.stride, vec2i(99, 4))";
    let strided = smallest("pixel * sizes.stride", capped, "N * KH * KW == 1");
    assert!(strided.contains("stride 5,1"), "{strided}");
}

#[test]
fn a_sigmoid_that_overflows_on_a_large_sum_is_found() {
    let with = |sigmoid| {
        let kernels = small_direct_with("max(sum, 0.0)", sigmoid, "KH * KW * SH * SW * N == 1");
        kernels.edit("direct.toml", "[\"none\", \"relu\"]", "[\"sigmoid\"]");
        kernels.edit("direct.toml", "'relu'", "'sigmoid'");
        kernels
    };
    with("1 / (1 + exp(-sum))").passes("direct.toml", 4);
    let failure = with("exp(sum) / (1 + exp(sum))").failure("direct.toml --cases 4");
    assert!(failure["smallest"].as_str().unwrap().contains("large bias"), "{failure:#}");
}

#[test]
fn a_loop_that_is_only_too_long_for_a_software_driver_is_no_fault() {
    let with = |turns: &str| {
        let idle =
            format!("for (var i = 0; sizes.taps.y == 17 && {turns}; i++) {{}}\n let image =");
        small_direct_with("let image =", &idle, "O * N == 1 and P < 100")
    };
    let said = with("i < 70000").run("check direct.toml --cases 4").succeeds();
    assert!(said.contains("all 4 layers") || said.contains("than this driver allows"), "{said}");
    let failure = with("i != -1").failure("direct.toml --cases 4");
    assert_eq!(failure["symptoms"][0]["kind"], "endless-loop");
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
