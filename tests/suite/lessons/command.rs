use convscope::draw::export;
use convscope::math::tensor::{Shape, Tensor};
use image::AnimationDecoder;
use image::codecs::gif::GifDecoder;
use tempfile::TempDir;

use crate::cli::convscope;

#[test]
fn the_lessons_are_listed_by_name() {
    let names = convscope(TempDir::new().unwrap().path(), "lesson").succeeds();
    let expected = "sliding-window padding-stride dilation channels activations depthwise im2col packing implicit-gemm race \
                    formula pooling frequency matrix winograd gpu-memory layer";
    assert_eq!(names.lines().collect::<Vec<_>>().join(" "), expected);
}

#[test]
fn a_gif_moves_and_ends_on_the_picture_that_the_png_shows() {
    let folder = TempDir::new().unwrap();
    for file in ["a.gif", "a.png"] {
        convscope(folder.path(), &format!("lesson dilation --step 2 --size 2,3 --light -o {file}"))
            .succeeds();
    }
    let file = std::io::BufReader::new(std::fs::File::open(folder.path().join("a.gif")).unwrap());
    let frames = GifDecoder::new(file).unwrap().into_frames().collect_frames().unwrap();
    assert!(frames.windows(2).filter(|pair| pair[0].buffer() != pair[1].buffer()).count() > 12);

    // The PNG has twice the pixels, so edges differ a little, and flat colours not at all.
    let (last, png) = (
        frames.last().unwrap().buffer(),
        image::open(folder.path().join("a.png")).unwrap().into_rgba8(),
    );
    let same = last
        .enumerate_pixels()
        .filter(|&(x, y, pixel)| pixel == png.get_pixel(2 * x, 2 * y))
        .count();
    assert!(
        png.dimensions() == (1920, 1080) && same > 960 * 540 * 8 / 10,
        "{same} pixels are the same"
    );
}

#[test]
fn an_svg_has_the_users_numbers_as_text() {
    let folder = TempDir::new().unwrap();
    let values = |shape: Shape, first: usize| {
        Tensor::new(shape, (first..first + shape.count()).map(|v| v as f32).collect())
    };
    export::tensor(&folder.path().join("x.npy"), &values(Shape::new(1, 1, 3, 4), 11)).unwrap();
    std::fs::write(folder.path().join("w.txt"), "2 -3").unwrap();
    convscope(folder.path(), "lesson sliding-window --step 2 --input x.npy --weights w.txt --stride 2,1 --bias 100 -o a.svg").succeeds();
    let svg = std::fs::read_to_string(folder.path().join("a.svg")).unwrap();
    let text: String =
        svg.split('<').filter_map(|element| Some(element.split_once('>')?.1)).collect();
    assert!(text.contains("21×2 + 22×(−3) + 100 bias = 76"), "{text}");
    assert!(svg.starts_with("<svg xmlns=") && svg.ends_with("</svg>\n"));
}

#[test]
fn the_code_beside_a_step_stays_true_when_its_layer_is_changed() {
    let folder = TempDir::new().unwrap();
    let cases = [
        ("sliding-window --step 2", "input[oy : oy + KH"),
        ("sliding-window --step 2 --stride 2 --activation relu", "= relu(total)"),
        ("sliding-window --groups 2", "reads = C"),
        ("packing --kernel im2col-tiled", "16 * tile"),
        ("packing --kernel implicit-gemm", "address = c * 12 + y * 4 + x * 1"),
        ("packing --step 5 --kernel im2col-rows", "(16, 4, 1)"),
    ];
    for (arguments, code) in cases {
        convscope(folder.path(), &format!("lesson {arguments} -o a.svg")).succeeds();
        assert!(
            std::fs::read_to_string(folder.path().join("a.svg")).unwrap().contains(code),
            "{arguments}"
        );
    }
}

#[test]
fn refusals_name_their_cause_and_leave_no_file() {
    let folder = TempDir::new().unwrap();
    let cases = [
        ("lesson pudding -o a.gif", "'pudding' is not a lesson"),
        ("lesson winograd --step 2 --stride 2 -o a.svg", "keeps its own stride"),
        ("lesson im2col -o a.jpg", "a .gif, a .png, an .svg, a .pdf or an .mp4"),
        ("lesson im2col", "--output"),
        ("lesson im2col --step 8 -o a.png", "has 7 steps"),
        ("lesson im2col --beat 99 -o a.png", "has 12 beats"),
        ("lesson im2col --size 99 --dilation 200 -o a.gif", "a lesson holds at most"),
        (
            "lesson channels --kernel depthwise -o a.gif",
            "depthwise needs one filter for each channel",
        ),
        ("lesson packing --kernel reference -o a.svg", "cannot show reference"),
    ];
    for (arguments, cause) in cases {
        convscope(folder.path(), arguments).refuses_for(cause);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
