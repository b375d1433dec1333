//! Each case is an async function that fails under some schedule unless `mended` is true. The peers
//! compile these same files, so the cases use only what all three simulators offer.

/// Makes each case two tests: `NAME::planted` and `NAME::mended`.
macro_rules! catalogue {
    ($($(#[$timed:ident])? $name:ident = $case:expr;)*) => {$(
        #[cfg(test)]
        mod $name {
            use super::*;

            #[tokio::test]
            async fn planted() {
                $case(false).await;
            }

            #[tokio::test]
            async fn mended() {
                $case(true).await;
            }
        }
    )*};
}

include!("catalogue.rs");
