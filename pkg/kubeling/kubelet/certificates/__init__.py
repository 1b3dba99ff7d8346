"""The kubelet's two certificates: how it gets them, keeps them and renews them."""
