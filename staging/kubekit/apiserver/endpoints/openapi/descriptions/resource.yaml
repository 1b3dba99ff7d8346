Quantity:
  .: An amount with a unit. The suffix m means thousandths, so 500m is half a CPU. The suffixes k, M, G and T are powers of 1000, and Ki, Mi, Gi and Ti powers of 1024.
