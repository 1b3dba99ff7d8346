apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: greetings.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {plural: greetings, kind: Greeting}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Text, type: string, jsonPath: .status.text}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [whom]
              properties:
                whom: {type: string, maxLength: 40}
                word: {type: string, maxLength: 40, default: Hello}
              x-kubernetes-validations:
                - {rule: self.word != self.whom, message: word and whom must differ}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
