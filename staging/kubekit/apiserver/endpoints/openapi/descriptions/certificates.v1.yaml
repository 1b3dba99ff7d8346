CertificateSigningRequest:
  .: Asks for a certificate. Someone approves it, and then a signer puts the certificate in its status.
CertificateSigningRequestSpec:
  .: What is asked for, and by whom. It cannot change.
  request: A PKCS#10 request with the public key and the subject, as PEM in base64.
  signerName: Who is to sign, such as kubernetes.io/kube-apiserver-client.
  expirationSeconds: How long the certificate should last, at least 600. The signer may give another time.
  usages: What it is for, such as client auth or server auth.
  username: Who asked. The server fills it in.
  uid: That user's uid. The server fills it in.
  groups: That user's groups. The server fills them in.
  extra: What else is known of that user. The server fills it in.
CertificateSigningRequestStatus:
  .: What has become of a request.
  conditions: Whether it was Approved or Denied, and whether signing has Failed.
  certificate: The certificate and any intermediate ones, as PEM in base64. Once set, it cannot change.
CertificateSigningRequestCondition:
  .: A decision about a request. Approved and Denied are written through the approval subresource, and cannot be taken back.
