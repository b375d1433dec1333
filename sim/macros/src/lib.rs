//! The macros of dejasim. Use them through that crate.
//!
//! | Module | Job |
//! |---|---|
//! | `test` | the test attribute |
//! | `select` | `select!` |
//! | `tokio_test` | `#[tokio::test]`, for `dejasim-tokio` |

mod select;
mod test;
mod tokio_test;

use proc_macro::TokenStream;

/// Runs a test function on many seeds, under `cargo test` or nextest.
///
/// The function may return a `Result`, and may have `#[should_panic]`, which every seed must then
/// satisfy. Any option can be an argument: `#[dejasim::test(seeds = 1000, load = "50ms", faults)]`.
/// `DEJASIM_*` variables override those.
#[proc_macro_attribute]
pub fn test(arguments: TokenStream, function: TokenStream) -> TokenStream {
    test::expand(arguments.into(), function.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Waits for the first of several futures, drops the rest, and runs that one's branch.
///
/// Each branch is `pattern = future => expression`, optionally with `, if condition` after the
/// future. The pattern must always match. Among futures that are ready at once, the seed picks.
#[proc_macro]
pub fn select(branches: TokenStream) -> TokenStream {
    syn::parse_macro_input!(branches as select::Select)
        .expand()
        .into()
}

/// Runs an async test on a tokio runtime, for each of many seeds. It takes tokio's arguments.
#[proc_macro_attribute]
pub fn tokio_test(arguments: TokenStream, function: TokenStream) -> TokenStream {
    tokio_test::expand(arguments.into(), function.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

#[doc(hidden)]
#[proc_macro_attribute]
pub fn tokio_sweep(tokio: TokenStream, function: TokenStream) -> TokenStream {
    tokio_test::sweep(tokio.into(), function.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}
