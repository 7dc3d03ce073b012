use convscope::source::parse_matrix;

fn assert_all_read(texts: &[&str], dims: &[usize], values: &[f32]) {
    let faults = texts.iter().filter_map(|text| match parse_matrix(text) {
        Ok(array)
            if array.dims == dims
                && array.floats().iter().zip(values).all(|(a, b)| (a - b).abs() < 1e-6) =>
        {
            None
        }
        other => Some(format!("{text:?} gave {other:?}\n")),
    });
    let faults: String = faults.collect();
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn tables() {
    let texts = [
        "1 -2 0.5\n4 0 6",
        "  1   -2  .5\r  4\t0   6\r",
        "1, -2, 0.5,\n4, 0, 6,\n",
        "1 -2 0.5; 4 0 6",
        "1,-2,0.5;\n4,0,6;",
        "1;-2;0,5\n4;0;6",
        "1\t-2\t0,5\n4\t0\t6",
        "1 -2 0,5\n4 0 6",
        "\"1\",\"-2\",\"0,5\"\n\"4\",\"0\",\"6\"",
        "sep=;\n;;;\n;1;-2;0,5;;\n\n;4;0;6;;\n",
        "+1 –2 50%\n4e0\u{a0}0 12/2",
        "# 3 by 3\n1 -2 0.5 # top\n4 0 6 // 7\n% 8 9",
        "Filter 2 (2, 3), sigma = 1.5 [1]\n2×3\n1 -2 0.5\n4 0 6\nSum: 9.5",
        "１，－２，０．５\n４，０，６",
        "1 -2 ½\n4 0 6",
        "   a  b    c\n0  1 -2  0.5\n1  4  0  6.0",
        "a,b,c\n1,-2,0.5\n4,0,6",
        "name,a,b,c\ntop,1,-2,0.5\nbottom,4,0,6",
        ",0,1,2\n0,1,-2,0.5\n1,4,0,6",
        ",a,b,c\n0,1,-2,0.5\n1,4,0,6",
        "0,1,2\n1.0,-2.0,0.5\n4.0,0.0,6.0",
        "   0  1    2\n0  1 -2  0.5\n1  4  0  6.0",
        "     [,1] [,2] [,3]\n[1,]    1   -2  0.5\n[2,]    4    0  6.0",
        "| a | b | c |\n|---|:-:|---|\n| 1 | -2 | 0.5 |\n| 4 | **0** | 6 |",
        "| 1 | -2 | 0.5 |\n|---|---|---|\n| 4 | 0 | 6 |",
        "```\n⎡1 −2 0.5⎤\n⎣4 0 6⎦\n```",
        "K = 1 -2 0.5\n    4 0 6",
        "K =\n\n   1.0e+01 *\n\n    0.1000   -0.2000    0.0500\n    0.4000         0    0.6000\n",
        "K =\n  Columns 1 through 2\n\n 1 -2\n 4 0\n\n  Column 3\n\n 0.5\n 6\n",
        "2×3 Matrix{Float64}:\n 1.0  -2.0  0.5\n 4.0   0.0  6.0",
        "1/2 *\n2 -4 1\n8 0 12",
        "2 -4 1\n8 0 12\n/ 2",
    ];
    assert_all_read(&texts, &[2, 3], &[1.0, -2.0, 0.5, 4.0, 0.0, 6.0]);
}

#[test]
fn row_labels_are_never_values() {
    let texts = [
        // R's write.csv, write.csv2 and write.table, with and without quotes and headings.
        "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",1,-2,0.5\n\"2\",4,0,6\n",
        "\"\",\"a\",\"b\",\"c\"\n\"7\",1,-2,0.5\n\"3\",4,0,6\n",
        "\"\",\"1\",\"2\",\"3\"\n\"7\",1,-2,0.5\n\"3\",4,0,6\n",
        "\"\";\"V1\";\"V2\";\"V3\"\n\"1\";1;-2;0,5\n\"2\";4;0;6\n",
        "\"V1\" \"V2\" \"V3\"\n\"1\" 1 -2 0.5\n\"2\" 4 0 6\n",
        "\"1\"\t1\t-2\t0.5\n\"2\"\t4\t0\t6\n",
        "V1 V2 V3\n1 1 -2 0.5\n2 4 0 6\n",
        "\"a\" \"b\" \"c\"\n\"row 1\" 1 -2 0.5\n\"row 2\" 4 0 6\n",
        // R's print, of a matrix that is too wide for the screen.
        "     [,1] [,2]\n[1,]    1   -2\n[2,]    4    0\n     [,3]\n[1,]  0.5\n[2,]    6",
        // pandas, after sorting or filtering.
        ",a,b,c\n9,1,-2,0.5\n4,4,0,6",
        "   a  b    c\n9  1 -2  0.5\n4  4  0  6.0",
        "|    | a | b | c |\n|---:|--:|--:|--:|\n|  0 | 1 | -2 | 0.5 |\n|  1 | 4 | 0 | 6 |",
        ",a,b,c\n,m,m,s\n9,1,-2,0.5\n4,4,0,6",
        ",a,b,c,d\n9,1,-2,0.5,\n4,4,0,6,",
        "name,a,b,c\n\"top\nrow\",1,-2,0.5\nbottom,4,0,6\nTotal,5,-2,6.5",
        "Element, x, y, z\n0, 1, -2, 0.5\n1, 4, 0, 6",
        "a,index,b,c\n1,0,-2,0.5\n4,1,0,6",
        "a;b;c;ID\n1;-2;0,5;17\n4;0;6;3",
        ",index,a,b,c\n0,9,1,-2,0.5\n1,4,4,0,6",
        "name,id,a,b,c\ntop,1,1,-2,0.5\nbottom,2,4,0,6",
        "Row filter weights\n1 -2 0.5\n4 0 6",
        "row 1\t1\t-2\t0.5\nrow 2\t4\t0\t6",
        "row 1, 1, -2, 0.5\nrow 2, 4, 0, 6",
    ];
    assert_all_read(&texts, &[2, 3], &[1.0, -2.0, 0.5, 4.0, 0.0, 6.0]);
}

#[test]
fn a_bad_cell_is_refused_with_its_line_wherever_it_stands() {
    let mut faults = String::new();
    for (delimiter, names) in [",", ";", "\t", " "].into_iter().flat_map(|it| [(it, 0), (it, 1)]) {
        for (bad, row, spoiled) in ["n/a", "NA", "?", "#N/A"]
            .into_iter()
            .flat_map(|bad| (0..4 * 7).map(move |at| (bad, at / 7, at % 7 + 1)))
        {
            let line = |y: usize| {
                let cell = |x: usize| if y == row && spoiled >> x & 1 == 1 { bad } else { "5" };
                let name = ["top", "upper", "lower", "bottom"][y];
                [name, cell(0), cell(1), cell(2)][1 - names..].join(delimiter)
            };
            let heading = ["name", "left", "mid", "right"][1 - names..].join(delimiter);
            let text = [heading, line(0), line(1), line(2), line(3)].join("\n");
            match parse_matrix(&text) {
                Err(error) if error.to_string().starts_with(&format!("line {}:", row + 2)) => {}
                other => faults += &format!("{text:?} gave {other:?}\n"),
            }
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn code() {
    let texts = [
        "[[ 1.  -2.   0.5]\n [ 4.   0.\n   6. ]]",
        "import numpy as np\nk3 = np.array([[1, -2, .5],  # 7\n  [4, 0, 6]], dtype=np.float32)\nout = cv2.filter2D(img, -1, k3)",
        "k = np.array(\n    [\n        [2, -4, 1],\n        [8, 0, 12],\n    ],\n    np.float32,\n) / 2.0",
        "k = (1 / 2) * np.float32([[2, -4, 1], [8, 0, 12]])",
        "k = -np.array([[-1, 2, -.5], [-4, 0, -6]]).astype('float32')",
        "k = np.array(((1, -2, .5), (4, 0, 6)))",
        "k = np.array([[1, 4], [-2, 0], [.5, 6]]).T",
        "torch.tensor([1, -2, .5, 4,\n 0, 6]).view(2, -1)",
        "np.array([1, -2, .5, 4, 0, 6]).reshape((2, 3))",
        "torch.Size([2, 3])\nParameter containing:\ntensor([[ 1.0, -2.0, 0.5],\n [4.0, 0.0, 6.0]], device='cuda:0', grad_fn=<Mul0>)",
        "<tf.Tensor: shape=(2, 3), dtype=float32, numpy=\narray([[1., -2., .5],\n [4., 0., 6.]], dtype=float32)>",
        "[[np.float64(1.0), np.int64(-2), 0.5], [4, False, 6]]",
        "{\"name\": \"k\", \"size\": [2, 3], \"weights\": [[1, -2, 0.5], [4, 0, 6]]}",
        "weights:\n  - [1, -2, 0.5]\n  - [4, 0, 6]",
        "[1, -2, 0.5],\n[4, 0, 6]",
        "K = [1 -2 .5; ... \n 4 0 6]; % 2 rows",
        "K = 1/2 * [2 -4 1\n 8 0 12];",
        "K = [2, 8; -4, 0; 1, 12]' ./ 2;",
        "/* 2 rows\n 3 4 */ static const float k[2][3] = { {1.f, -2.0f, 1.0f / 2.0f}, {4, 0, 6} };",
        "float k[2][3] = {1, -2, 0.5f, 4, 0, 6};",
        "void f() {\n float k[6] = {\n  1, -2, 0.5, // top\n  4, 0, 6\n };\n}",
        "const K: [[f32; 3]; 2] = [[1.0, -2.0, 0.5_f32], [4.0, 0.0, 6.0]];",
        "float k[6] = float[6](\n 1., -2., .5,\n 4., 0., 6.);",
        "let k = mat2x3f(vec3f(1, -2, 0.5), vec3f(4, 0, 6));",
        "Mat k = (Mat_<float>(2,3) << 1, -2, 0.5, 4, 0, 6);",
        r"$$K_{1} = \frac{1}{2}\begin{bmatrix} 2 & -4 & \sqrt{1} \\ 8 & 0 & \frac{24}{2} \end{bmatrix}$$",
        "{\\displaystyle \\left[{\\begin{array}{rrr}\\ \\ 1&-2&\\frac12\\\\\n4&0&6\\\\\n\\end{array}}\\right]}",
    ];
    assert_all_read(&texts, &[2, 3], &[1.0, -2.0, 0.5, 4.0, 0.0, 6.0]);
}

#[test]
fn a_row_or_column_that_happens_to_count_up_is_kept() {
    assert_all_read(
        &["  My filter\n1 2 1\n2 4 2", "a,b\n1,2,1\n2,4,2"],
        &[2, 3],
        &[1., 2., 1., 2., 4., 2.],
    );
    assert_all_read(&["0,1,2\n1,2,3", "0 1 2\n1.0 2.0 3.0"], &[2, 3], &[0., 1., 2., 1., 2., 3.]);
}

#[test]
fn other_ranks() {
    let values = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
    let stacks = [
        "[[[1 2]\n  [3 4]]\n\n [[5 6]\n  [7 8]]]",
        "1 2\n3 4\n\n5 6\n7 8",
        ", , 1\n\n     [,1] [,2]\n[1,]    1    2\n[2,]    3    4\n\n, , 2\n\n     [,1] [,2]\n[1,]    5    6\n[2,]    7    8\n",
        "k(:,:,1) =\n 1 2\n 3 4\nk(:,:,2) =\n 5 6\n 7 8",
    ];
    assert_all_read(&stacks, &[2, 2, 2], &values);
    assert_all_read(
        &["tensor([[[[1, 2], [3, 4]]],\n\n\n [[[5, 6], [7, 8]]]])"],
        &[2, 1, 2, 2],
        &values,
    );
    assert_all_read(&["[1 2 3 4]", "array([1, 2,\n 3, 4])"], &[4], &values);
    assert_all_read(&["1 2 3", "1;2;3", "[[1, 2, 3]]"], &[1, 3], &values);
    assert_all_read(&["1\n2\n3", "[1; 2; 3]", "[1 2 3]'"], &[3, 1], &values);
}

#[test]
fn what_could_be_misread_is_refused_with_its_line() {
    let cases = [
        ("", "no rows"),
        ("1 2 3\n4 5", "line 2: the rows differ"),
        ("[[1, 2, 3],\n [4, 5]]", "line 2: the rows differ"),
        ("[1 2 3\n 4 5]", "line 2: the rows differ"),
        ("1,2,3\n4,,6\n7,8,9", "line 2: a cell is empty"),
        ("1,,3\n,5,6\n7,8,", "a cell is empty"),
        ("[[1,,3],[4,,6]]", "a cell is empty"),
        ("1,x,3\n4,5,6\n7,8,9", "line 1: \"x\""),
        ("x,2,3\n4,5,6\n7,8,9", "line 1: \"x\""),
        ("1,2,3\n4,5,6\n7,8,O", "line 3: \"O\""),
        ("top,,,1\nmid,1,2,3\nlow,4,5,6", "line 1: a cell is empty"),
        ("1,2\n3,4\n#DIV/0!,6", "line 3"),
        ("[[x, 1], [2, 3]]", "\"x\" is not a number"),
        ("1 2 1\n2 4 2 / 16\n1 2 1", "line 2"),
        ("1 2 1\n2 4 2\n1 2 1 / 16", "line 3"),
        ("(1),0,1\n(2),0,2", "\"(1)\""),
        ("1-,0,1\n2-,0,2", "\"1-\""),
        ("[[1; 2], [3; 4]]", "cannot work out"),
        ("0x10 0x20\n1 2", "\"0x10\""),
        ("1½ 1\n1 2", "\"1½\""),
        ("1/0 1\n1 1", "\"1/0\""),
        ("1,250\t2\n3\t4", "two ways"),
        ("\"1,25\",2.5\n3,4", "two ways"),
        ("[[1 2 ... 8 9]\n [1 2 ... 8 9]]", "left out"),
        ("tensor([[1, 2],\n ...,\n [3, 4]])", "line 2: \"...\""),
        ("1 2\n...\n3 4", "left out"),
        ("[[1, 2],\n [3, 4]", "never closed"),
        ("1, 2], [3, 4]]", "cannot work out"),
        ("Gx = [1 2; 3 4]\nGy = [5 6; 7 8]", "line 2: a second matrix"),
        ("Gx\n1 2\n3 4\nGy\n5 6\n7 8", "line 4: a second matrix"),
        ("k = np.array([[1, 2], [3, 4]])\nk /= 10", "line 2: cannot work out"),
        ("np.array([[1, 2], [3, 4]]) / total", "cannot work out"),
        ("s * np.array([[1, 2], [3, 4]])", "cannot work out"),
        ("[1 2; 3 4] + 1", "cannot work out"),
        ("np.ones((3, 3)) / 9", "no rows"),
        ("fspecial('gaussian', [5 5], 1)", "no rows"),
        ("float k[2][2] = {1, 2, 3};", "3 values do not fill"),
    ];
    let faults = cases.iter().filter_map(|(text, cause)| match parse_matrix(text) {
        Err(error) if error.to_string().contains(cause) => None,
        other => Some(format!("{text:?} gave {other:?}\n")),
    });
    let faults: String = faults.collect();
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn random_text_never_panics_and_what_reads_fills_its_shape() {
    let pieces = [
        "1",
        "2",
        "0",
        "-2.5",
        "1/3",
        "1,5",
        " ",
        " ",
        "\n",
        "\n",
        ",",
        ";",
        "\t",
        "|",
        "[",
        "]",
        "[",
        "]",
        "(",
        ")",
        "{",
        "}",
        "k",
        "=",
        "*",
        "/",
        "'",
        ".T",
        ".view(-1, 0)",
        "...",
        "\"",
        "é",
        "−",
        "#",
        "%",
        "array(",
        "[2][2]",
        "\\begin{bmatrix}",
        "&",
        "Column 2\n",
        "(:,:,1) =",
        "√",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    let mut read = 0;
    for _ in 0..40_000 {
        let text: String = (0..rng.usize(1..14)).map(|_| rng.choice(pieces).unwrap()).collect();
        let parsed = std::panic::catch_unwind(|| parse_matrix(&text));
        if let Ok(array) = parsed.unwrap_or_else(|_| panic!("{text:?}")) {
            assert_eq!(array.dims.iter().product::<usize>(), array.floats().len(), "{text:?}");
            assert!(!array.floats().is_empty(), "{text:?}");
            read += 1;
        }
    }
    assert!(read > 200, "only {read} read");
}
