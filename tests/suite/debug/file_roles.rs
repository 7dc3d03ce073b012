use std::path::PathBuf;

use convscope::diagnose::{Offer, Part, cast};
use convscope::math::tensor::Shape;
use fastrand::Rng;

use crate::fixture::data;

const FIRST_LAUNCH: Shape = Shape::new(1, 3, 512, 512);

fn parts(offers: &mut [Offer]) -> Vec<Option<Part>> {
    cast(offers, FIRST_LAUNCH, 8);
    offers.iter().map(|offer| offer.part).collect()
}

fn array(name: &str, dims: &[usize], round: usize) -> Offer {
    let shape = <[usize; 4]>::try_from(dims).ok().map(Shape::from);
    Offer { path: name.into(), dims: Some(dims.into()), shape, round, part: None, chosen: None }
}

#[test]
fn every_sample_case_is_cast_by_shape_alone_together_or_one_by_one() {
    let mut rng = Rng::with_seed(1);
    let folders = std::fs::read_dir(data("faults")).unwrap().map(|entry| entry.unwrap().path());
    for folder in folders.filter(|path| path.is_dir()) {
        let dump =
            ["dump.bin", "dump.npy"].into_iter().find(|name| folder.join(name).exists()).unwrap();
        let mut files = [
            (dump, Part::Dump),
            ("input.npy", Part::Input),
            ("weights.npy", Part::Weights),
            ("bias.npy", Part::Bias),
        ];
        for step in [0, 0, 1, 1] {
            rng.shuffle(&mut files);
            let offers = files.iter().enumerate().map(|(i, (name, _))| {
                let offer = Offer::read(&folder.join(name), i * step, None).unwrap();
                Offer {
                    path: PathBuf::from("file").with_extension(offer.path.extension().unwrap()),
                    ..offer
                }
            });
            assert_eq!(
                parts(&mut offers.collect::<Vec<_>>()),
                files.map(|(_, part)| Some(part)),
                "{folder:?}"
            );
        }
    }
}

#[test]
fn order_then_names_then_the_user_decide_between_files_of_one_shape() {
    use Part::*;
    let (maps, weights) = ([1, 8, 20, 20], array("c.npy", &[8, 8, 3, 3], 0));
    let mut offers = [array("a.npy", &maps, 0), array("q.npy", &maps, 0), weights];
    assert_eq!(parts(&mut offers), [Dump, Input, Weights].map(Some));
    offers[0].path = "conv1_input.npy".into();
    assert_eq!(parts(&mut offers), [Input, Dump, Weights].map(Some));
    (offers[0].chosen, offers[0].round) = (Some(Dump), 1);
    assert_eq!(parts(&mut offers), [Dump, Input, Weights].map(Some));

    assert_eq!(
        parts(&mut [array("a.npy", &maps, 0), array("c.npy", &maps, 0)]),
        [Dump, Other].map(Some)
    );
    let mut later = [array("a.npy", &[3200], 0), array("c.npy", &[3200], 1)];
    assert_eq!(parts(&mut later), [None, Some(Dump)]);
}
