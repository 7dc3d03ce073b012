use serde::{Deserialize, Serialize};

use super::file::decode_picture;
use crate::math::tensor::Tensor;

/// A photo that is built into the program.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray, strum::VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Sample {
    #[default]
    Astronaut,
    #[serde(alias = "chelsea")]
    #[strum(to_string = "cat", serialize = "chelsea")]
    Cat,
    Coffee,
    Rocket,
    #[serde(alias = "camera")]
    #[strum(to_string = "cameraman", serialize = "camera")]
    Cameraman,
}

impl Sample {
    pub fn tensor(self) -> Tensor {
        let bytes: &[u8] = match self {
            Self::Astronaut => include_bytes!("../../assets/photos/astronaut.png"),
            Self::Cat => include_bytes!("../../assets/photos/chelsea.png"),
            Self::Coffee => include_bytes!("../../assets/photos/coffee.png"),
            Self::Rocket => include_bytes!("../../assets/photos/rocket.jpg"),
            Self::Cameraman => include_bytes!("../../assets/photos/camera.png"),
        };
        let format = image::guess_format(bytes).expect("the photos are PNG or JPEG");
        decode_picture(bytes, format).expect("the bundled photos decode").into_tensor()
    }

    pub fn credit(self) -> &'static str {
        match self {
            Self::Astronaut => "Eileen Collins, by NASA (public domain)",
            Self::Cat => "Chelsea the cat, by Stefan van der Walt (CC0)",
            Self::Coffee => "Coffee at Pikolo Espresso Bar, by Rachel Michetti (CC0)",
            Self::Rocket => "Falcon 9 with DSCOVR, by SpaceX (public domain)",
            Self::Cameraman => "Cameraman, by Lav Varshney (CC0)",
        }
    }
}
