//! `select!`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::{Expr, Pat, Token};

struct Branch {
    pattern: Pat,
    future: Expr,
    condition: Expr,
    handler: Expr,
}

pub struct Select(Vec<Branch>);

impl Parse for Select {
    fn parse(input: ParseStream<'_>) -> syn::Result<Select> {
        let mut branches = Vec::new();
        while !input.is_empty() || branches.is_empty() {
            let pattern = Pat::parse_multi(input)?;
            input.parse::<Token![=]>()?;
            let future = input.parse()?;
            let mut condition = syn::parse_quote!(true);
            if input.parse::<Option<Token![,]>>()?.is_some() {
                input.parse::<Token![if]>()?;
                condition = input.parse()?;
            }
            input.parse::<Token![=>]>()?;
            let handler = Expr::parse_with_earlier_boundary_rule(input)?;
            input.parse::<Option<Token![,]>>()?;
            branches.push(Branch {
                pattern,
                future,
                condition,
                handler,
            });
        }
        Ok(Select(branches))
    }
}

impl Select {
    pub fn expand(&self) -> TokenStream {
        let count = self.0.len();
        let names = |prefix: &str| -> Vec<_> {
            (0..count)
                .map(|index| format_ident!("{prefix}{index}", span = Span::mixed_site()))
                .collect()
        };
        let (variants, futures, enabled) = (names("Branch"), names("future"), names("enabled"));
        let indices = 0..count;
        let sources = self.0.iter().map(|branch| &branch.future);
        let conditions = self.0.iter().map(|branch| &branch.condition);
        let arms = self.0.iter().zip(&variants).map(
            |(
                Branch {
                    pattern, handler, ..
                },
                variant,
            )| quote!(__Selected::#variant(#pattern) => #handler),
        );
        // The futures are dropped before the handler runs, so that it may use what they borrowed.
        quote_spanned! {Span::mixed_site()=> {
            enum __Selected<#(#variants),*> { #(#variants(#variants)),* }
            let selected = {
                #(let #enabled: bool = #conditions;)*
                ::core::assert!(#(#enabled)||*, "every branch of this select! is disabled");
                #(let mut #futures = ::core::pin::pin!(::core::future::IntoFuture::into_future(#sources));)*
                ::core::future::poll_fn(|cx| {
                    let first = ::dejasim::ext::choose_branch(#count);
                    for index in (first..#count).chain(0..first) {
                        #(if index == #indices && #enabled {
                            if let ::core::task::Poll::Ready(output) = ::core::future::Future::poll(#futures.as_mut(), cx) {
                                return ::core::task::Poll::Ready(__Selected::#variants(output));
                            }
                        })*
                    }
                    ::core::task::Poll::Pending
                }).await
            };
            match selected { #(#arms,)* }
        }}
    }
}
